// Runs --verify's task on the converted folder, in Node or in a page. Tensors come and go as files of raw bytes.

/** @typedef {{ type: keyof typeof ARRAY_OF, dims: number[], file: string }} StoredTensor */
/** @typedef {{ options: object, browser?: string, samples: StoredTensor[][] }} Task */

/** float16 is held as bits, as the runtime holds it. */
export const ARRAY_OF = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};

/**
 * @param {Task} task
 * @param {(file: string) => Promise<ArrayBuffer>} read
 * @param {(file: string, content: string | Uint8Array<ArrayBuffer>) => Promise<unknown>} write
 */
export async function runTask(task, read, write) {
  const { load } = await import(new URL('./model/index.js', import.meta.url).href);
  const model = await load(task.options);
  /** @type {StoredTensor[][]} */
  const results = [];
  for (const sample of task.samples) {
    const feeds = sample.map(async ({ type, dims, file }, k) => [
      model.inputNames[k],
      { type, dims, data: new ARRAY_OF[type](await read(file)) },
    ]);
    const outputs = await model.run(Object.fromEntries(await Promise.all(feeds)));
    /** @type {StoredTensor[]} */
    const stored = [];
    for (const name of model.outputNames) {
      const { type, dims, data } = outputs[name];
      const file = `result-${results.length}-${stored.length}`;
      await write(file, new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
      stored.push({ type, dims, file });
    }
    results.push(stored);
  }
  await model.release();
  await write('answer.json', JSON.stringify({ results, notes: model.notes }));
}
