// Runs --verify's task on the converted folder, in Node or in a page. Tensors come and go as files of raw bytes.

import { arrayOf } from '../../../runtime-js/src/tensor.ts';
import type { LoadOptions, Model, TensorType } from '../../../runtime-js/types/index.d.ts';

interface StoredTensor {
  type: TensorType;
  dims: number[];
  file: string;
}

/** What cli/verify.cpp asks for. Each sample has its feeds in the order of the inputs. */
export interface Task {
  options: LoadOptions;
  browser?: string;
  samples: StoredTensor[][];
}

export async function runTask(
  task: Task,
  read: (file: string) => Promise<ArrayBuffer>,
  write: (file: string, content: string | Uint8Array) => Promise<unknown>,
): Promise<void> {
  const { load } = await import(new URL('./model/index.js', import.meta.url).href);
  const model: Model = await load(task.options);
  const results: StoredTensor[][] = [];
  for (const sample of task.samples) {
    const feeds = sample.map(async ({ type, dims, file }, k) => [
      model.inputNames[k],
      { type, dims, data: new arrayOf[type](await read(file)) },
    ]);
    const outputs = await model.run(Object.fromEntries(await Promise.all(feeds)));
    const stored: StoredTensor[] = [];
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
