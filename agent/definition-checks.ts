const LEGAL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;

/** Runs `define`, and makes any error say which tool or agent it is about. */
export function defining<T>(kind: string, name: unknown, define: () => T): T {
  try {
    if (typeof name !== 'string' || !LEGAL_NAME.test(name)) {
      throw new Error('a name must be 1 to 64 letters, digits, underscores or hyphens.');
    }
    return define();
  } catch (cause) {
    throw new Error(`${kind} ${JSON.stringify(name)}: ${(cause as Error).message}`, { cause });
  }
}
