// The script of a page that holds one engine with one model.

import type { Driver, Tensor, Tensors } from '../protocol.ts';
import { ENGINES, type Run } from './engines.ts';
import { LANGUAGE_ENGINES } from './language.ts';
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
    const engine = (job.step ? LANGUAGE_ENGINES : ENGINES)[job.engine];
    if (!engine) throw new Error("it can't run this kind of model");
    run = await engine(job);
    latest = await run();
    return performance.now() - start;
  },
  async time(milliseconds) {
    if (run.time) return run.time();
    await run.rewind?.();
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
  async outputs() {
    const outputs = (await run.outputs?.()) ?? latest;
    return Object.fromEntries(Object.entries(outputs).map(([name, tensor]) => [name, plain(tensor)]));
  },
  resources,
};

watchResources();
Object.assign(globalThis, { driver });
