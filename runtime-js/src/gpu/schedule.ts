// Works out, once for each set of sizes, everything that a run does.

import type { Sizes } from '../sizes.ts';
import { arrayOf, elementCount, type Value } from '../tensor.ts';
import type { Device, Launch, Readback, Schedule } from './device.ts';
import { type Placed, QUAD_BYTES, type Words, wordsIn } from './layout.ts';
import type { GpuPlan, Steps } from './plan.ts';

/** A tensor, and its words on the host. */
export interface Transfer {
  readonly tensor: Placed;
  readonly words: Words;
}

export interface RunSchedule extends Schedule {
  readonly feeds: readonly (Transfer | undefined)[];
  readonly outputs: readonly (Transfer & { readonly value: Value })[];
  readonly checks: readonly (Transfer & { readonly message: string })[];
}

/** Unrolls repeats, and leaves out steps that have nothing to compute. */
export function launchesOf(steps: Steps, tensors: readonly Placed[], sizes: Sizes, launches: Launch[] = []): Launch[] {
  for (const step of steps) {
    if ('times' in step) {
      for (let time = 0; time < sizes.get(step.times); time++) {
        sizes.read([step.counter], Int32Array.of(time));
        sizes.compute(step);
        launchesOf(step.steps, tensors, sizes, launches);
      }
    } else if (sizes.get(step.count) > 0) {
      launches.push({
        step,
        reads: step.reads.map((position) => tensors[position]),
        writes: step.writes.map((position) => tensors[position]),
        words: step.words.map((word) => sizes.get(word)),
        first: sizes.get(step.first ?? 0),
        count: sizes.get(step.count),
      });
    }
  }
  return launches;
}

export function upload(device: Device, tensor: Placed): Transfer {
  const quads = device.transferQuads(tensor);
  return { tensor, words: wordsIn(new ArrayBuffer(quads * QUAD_BYTES), 0, quads, tensor) };
}

export function scheduleRun(plan: GpuPlan, tensors: readonly Placed[], sizes: Sizes, device: Device): RunSchedule {
  const quadsOf = (tensor: Placed): number => device.transferQuads(tensor) * tensor.layers;
  const readbacks = new Map<number, Readback>();
  let bytes = 0;
  for (const position of [...plan.outputs.map(({ tensor }) => tensor), ...plan.checks.map(([tensor]) => tensor)]) {
    if (readbacks.has(position)) continue;
    readbacks.set(position, { tensor: tensors[position], offset: bytes });
    bytes += quadsOf(tensors[position]) * QUAD_BYTES;
  }
  const results = new Uint8Array(bytes);
  const download = (position: number): Transfer => {
    const { tensor, offset } = readbacks.get(position) as Readback;
    return { tensor, words: wordsIn(results.buffer, offset, quadsOf(tensor), tensor) };
  };
  return {
    launches: launchesOf(plan.steps, tensors, sizes),
    readbacks: [...readbacks.values()].filter(({ tensor }) => tensor.quads > 0),
    results,
    feeds: plan.inputs.map(({ tensor }) => (tensor === undefined ? undefined : upload(device, tensors[tensor]))),
    outputs: plan.outputs.map((port) => {
      const dims = sizes.dims(port);
      return { ...download(port.tensor), value: { data: new arrayOf[port.type](elementCount(dims)), dims } };
    }),
    checks: plan.checks.map(([tensor, message]) => ({ ...download(tensor), message })),
  };
}
