// The script of a page that holds one engine with one model.

import type { Driver, Tensor, Tensors } from '../protocol.ts';
import { ENGINES, type Run } from './engines.ts';
import { beginRun, resources, watchResources } from './resources.ts';

let run: Run;
let latest: Tensors;

/** An engine's own tensor class can't leave the page, and float16 is compared as bits. */
function plain({ type, dims, data }: Tensor): Tensor {
  return { type, dims, data: type === 'float16' ? new Uint16Array(data.buffer, data.byteOffset, data.length) : data };
}

const driver: Driver = {
  async start(job) {
    const start = performance.now();
    run = await ENGINES[job.engine](job);
    latest = await run();
    return performance.now() - start;
  },
  async time(milliseconds) {
    const start = performance.now();
    let runs = 0;
    let elapsed: number;
    do {
      beginRun();
      latest = await run();
      ++runs;
      elapsed = performance.now() - start;
    } while (elapsed < milliseconds);
    return elapsed / runs;
  },
  outputs: () => Object.fromEntries(Object.entries(latest).map(([name, tensor]) => [name, plain(tensor)])),
  resources,
};

watchResources();
Object.assign(globalThis, { driver });
