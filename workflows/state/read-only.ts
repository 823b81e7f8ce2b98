/** How the state looks from outside its owner: nothing in it can be assigned, at any depth. */
export type ReadOnly<T> = T extends string | ((...args: never[]) => unknown)
  ? T
  : T extends object
    ? { readonly [Key in keyof T]: ReadOnly<T[Key]> }
    : T;
