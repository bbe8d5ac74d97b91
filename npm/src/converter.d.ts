// What Emscripten makes of npm/host.cpp. npm/build.ts points this name at it.

declare module '#converter' {
  type Job = import('./core.ts').CompileJob | import('./core.ts').RunJob;

  class Command {
    constructor(
      args: string[],
      disk: import('./disk.ts').Disk,
      progress: (activity: string) => void,
      alwaysWrites: boolean,
    );
    start(): Job | undefined;
    resume(files: [string, Uint8Array][], failure: string): Job | undefined;
    outcome(): import('./core.ts').Outcome;
  }

  export default function createConverter(options: {
    instantiateWasm(imports: WebAssembly.Imports, receive: (instance: WebAssembly.Instance) => void): void;
  }): Promise<{ Command: typeof Command }>;
}
