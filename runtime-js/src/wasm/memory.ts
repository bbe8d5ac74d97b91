import { fail } from '../errors.ts';
import type { WasmPlan } from '../manifest.ts';

const PAGE = 65536;
const MOST_PAGES = 32768;

/** The address at which a thread's stack ends. The caller is thread 0, and the heap follows the last stack. */
export const stackEnd = (plan: WasmPlan, thread: number): number => PAGE + (thread + 1) * plan.stackBytes;

function pagesFor(bytes: number): number {
  const pages = Math.ceil(bytes / PAGE);
  if (!(pages <= MOST_PAGES))
    fail('OUT_OF_MEMORY', `This needs ${bytes} bytes of WebAssembly memory, and 2 GiB is the limit`);
  return pages;
}

export function createMemory(bytes: number, grows: boolean, shared = false): WebAssembly.Memory {
  const initial = pagesFor(bytes);
  // Phones refuse to reserve a large maximum, so settle for less where they do.
  for (let maximum = grows ? MOST_PAGES : initial; ; maximum = Math.max(maximum >> 1, initial)) {
    try {
      return new WebAssembly.Memory({ initial, maximum, shared });
    } catch (error) {
      if (maximum === initial) fail('OUT_OF_MEMORY', `Could not get ${bytes} bytes of memory`, error);
    }
  }
}

/** Tells whether the memory had to grow, which makes every view of it useless. */
export function growMemory(memory: WebAssembly.Memory, bytes: number): boolean {
  const missing = pagesFor(bytes) - memory.buffer.byteLength / PAGE;
  try {
    if (missing > 0) memory.grow(missing);
  } catch (error) {
    fail('OUT_OF_MEMORY', `Could not get ${bytes} bytes of memory`, error);
  }
  return missing > 0;
}
