/** Throw this from a hook or a tool to end the turn with the code `declined`. Its message reaches the caller. */
export class Decline extends Error {
  override readonly name = 'Decline';

  constructor(message = 'The request was declined.', options?: ErrorOptions) {
    super(message, options);
  }

  get [Symbol.for('durable-claude.Decline')](): true {
    return true;
  }
}

/** Also true for a `Decline` from another copy of this package. */
export function isDecline(error: unknown): error is Decline {
  return typeof error === 'object' && error !== null && Symbol.for('durable-claude.Decline') in error;
}
