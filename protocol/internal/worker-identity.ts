/** Ends the identity of a worker that has a codec. Any client can read it, and so tell that it needs that codec too. */
export const HAS_CODEC = ' (with a codec)';
