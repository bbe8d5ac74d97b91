// The little that the runtime uses of Node. Node's own types would also declare what is newer than ES2022.

interface NodeWorker {
  on(event: 'message', listener: (message: never) => void): this;
  on(event: 'error', listener: (error: unknown) => void): this;
  postMessage: MessagePort['postMessage'];
  terminate(): Promise<unknown>;
  ref(): void;
  unref(): void;
}

interface NodeModules {
  'node:fs': {
    createReadStream(path: string | URL, options: { highWaterMark: number }): AsyncIterable<Uint8Array>;
  };
  'node:worker_threads': {
    Worker: new (script: URL, options: { execArgv: string[] }) => NodeWorker;
    parentPort: MessagePort | null;
  };
}

interface Host {
  process?: { getBuiltinModule?(name: string): unknown };
}

/** One of Node's modules where the host has them, without an import that a bundler or browser would try to follow. */
export const builtin = <Name extends keyof NodeModules>(name: Name) =>
  (globalThis as Host).process?.getBuiltinModule?.(name) as NodeModules[Name] | undefined;
