// Engines don't count shared memory when they decide whether to collect garbage, so a released one may wait for ever.
// The next load takes it over.

import { createMemory } from './memory.ts';

const spares = new Set<WeakRef<WebAssembly.Memory>>();

/** No thread may use it any more. */
export const recycle = (memory: WebAssembly.Memory): void => void spares.add(new WeakRef(memory));

/** All zeros. */
export function sharedMemory(bytes: number, grows: boolean): WebAssembly.Memory {
  for (const spare of spares) {
    const memory = spare.deref();
    if (memory && memory.buffer.byteLength < bytes) continue;
    spares.delete(spare);
    if (!memory) continue;
    new Int32Array(memory.buffer).fill(0);
    return memory;
  }
  return createMemory(bytes, grows, true);
}
