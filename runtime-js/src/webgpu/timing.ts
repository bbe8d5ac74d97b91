// For --profile: runs each launch in a pass of its own, and measures it.

import type { Queue } from './queue.ts';

/** Adds the launch at this position to a pass. */
type Encode = (pass: GPUComputePassEncoder, position: number) => void;

/** A query set holds at most 4096 timestamps. */
const MOST_PASSES = 2048;

async function timeOnDevice(queue: Queue, first: number, count: number, encode: Encode): Promise<number[]> {
  const { device } = queue;
  const size = 16 * count;
  const querySet = device.createQuerySet({ type: 'timestamp', count: 2 * count });
  const resolved = device.createBuffer({ size, usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC });
  const readable = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  try {
    queue.watch(() => {
      const { encoder } = queue;
      for (let i = 0; i < count; i++) {
        const timestampWrites = { querySet, beginningOfPassWriteIndex: 2 * i, endOfPassWriteIndex: 2 * i + 1 };
        const pass = encoder.beginComputePass({ timestampWrites });
        encode(pass, first + i);
        pass.end();
      }
      encoder.resolveQuerySet(querySet, 0, 2 * count, resolved, 0);
      encoder.copyBufferToBuffer(resolved, 0, readable, 0, size);
      queue.submit();
    });
    const stamps = await queue.mapped(readable, size, (content) => new BigUint64Array(content.slice()));
    return Array.from({ length: count }, (_, i) => Math.max(0, Number(stamps[2 * i + 1] - stamps[2 * i]) / 1e6));
  } finally {
    for (const object of [querySet, resolved, readable]) object.destroy();
  }
}

/** Without timestamps, the time includes a round trip to the GPU. */
async function timeOnHost(queue: Queue, position: number, encode: Encode): Promise<number> {
  const start = performance.now();
  queue.watch(() => {
    const pass = queue.encoder.beginComputePass();
    encode(pass, position);
    pass.end();
    queue.submit();
  });
  await queue.wait(queue.device.queue.onSubmittedWorkDone());
  return performance.now() - start;
}

export async function runTimed(queue: Queue, count: number, encode: Encode): Promise<number[]> {
  const milliseconds: number[] = [];
  for (let done = 0; done < count; done = milliseconds.length) {
    if (queue.device.features.has('timestamp-query')) {
      milliseconds.push(...(await timeOnDevice(queue, done, Math.min(count - done, MOST_PASSES), encode)));
    } else {
      milliseconds.push(await timeOnHost(queue, done, encode));
    }
  }
  return milliseconds;
}
