import { DefaultFailureConverter } from '@temporalio/common';

/** Moves every failure's message and stack into a payload, where the codec covers them. */
export const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: true });
