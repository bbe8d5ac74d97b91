// For --profile: runs each launch in a pass of its own, and measures it.

/** Adds the launch at this position to a pass. */
type Encode = (pass: GPUComputePassEncoder, position: number) => void;

/** A query set holds at most 4096 timestamps. */
const MOST_PASSES = 2048;

async function timeOnDevice(device: GPUDevice, first: number, count: number, encode: Encode): Promise<number[]> {
  const querySet = device.createQuerySet({ type: 'timestamp', count: 2 * count });
  const resolved = device.createBuffer({
    size: 16 * count,
    usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC,
  });
  const readable = device.createBuffer({ size: 16 * count, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  try {
    const encoder = device.createCommandEncoder();
    for (let i = 0; i < count; i++) {
      const timestampWrites = { querySet, beginningOfPassWriteIndex: 2 * i, endOfPassWriteIndex: 2 * i + 1 };
      const pass = encoder.beginComputePass({ timestampWrites });
      encode(pass, first + i);
      pass.end();
    }
    encoder.resolveQuerySet(querySet, 0, 2 * count, resolved, 0);
    encoder.copyBufferToBuffer(resolved, 0, readable, 0, 16 * count);
    device.queue.submit([encoder.finish()]);
    await readable.mapAsync(GPUMapMode.READ);
    const stamps = new BigUint64Array(readable.getMappedRange());
    return Array.from({ length: count }, (_, i) => Math.max(0, Number(stamps[2 * i + 1] - stamps[2 * i]) / 1e6));
  } finally {
    for (const object of [querySet, resolved, readable]) object.destroy();
  }
}

/** Without timestamps, the time includes a round trip to the GPU. */
async function timeOnHost(device: GPUDevice, position: number, encode: Encode): Promise<number> {
  const start = performance.now();
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  encode(pass, position);
  pass.end();
  device.queue.submit([encoder.finish()]);
  await device.queue.onSubmittedWorkDone();
  return performance.now() - start;
}

export async function runTimed(
  device: GPUDevice,
  count: number,
  encode: Encode,
  milliseconds: number[],
): Promise<void> {
  for (let done = 0; done < count; done = milliseconds.length) {
    if (device.features.has('timestamp-query')) {
      milliseconds.push(...(await timeOnDevice(device, done, Math.min(count - done, MOST_PASSES), encode)));
    } else {
      milliseconds.push(await timeOnHost(device, done, encode));
    }
  }
}
