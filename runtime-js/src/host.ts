/** One of Node's modules where the host has them, without an import that a bundler or browser would try to follow. */
export const builtin = ((name: string) => globalThis.process?.getBuiltinModule?.(name)) as {
  (name: 'node:fs'): typeof import('node:fs') | undefined;
  (name: 'node:worker_threads'): typeof import('node:worker_threads') | undefined;
};
