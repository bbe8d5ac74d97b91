/** A module's exports. The contract is with WasmPlan, in manifest.ts. */
export interface Kernels {
  id(): number;
  run(heap: number, table: number, count: number): void;
  serve(): void;
  stop(): void;
  readonly __stack_pointer: WebAssembly.Global;
}

/** All that one thread needs. For a worker, this is its only message. */
export interface ThreadSetup {
  readonly module: WebAssembly.Module;
  readonly memory: WebAssembly.Memory;
  readonly stack: number;
}

/** What a threaded module calls while it waits for workers, with `isNew` the first time in each wait. */
export type Waiting = (isNew: boolean) => void;

export async function instantiate({ module, memory, stack }: ThreadSetup, waiting?: Waiting): Promise<Kernels> {
  const instance = await WebAssembly.instantiate(module, { env: { memory, waiting: waiting as Waiting } });
  const kernels = instance.exports as unknown as Kernels;
  kernels.__stack_pointer.value = stack;
  return kernels;
}
