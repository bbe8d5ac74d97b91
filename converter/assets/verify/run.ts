// Runs --verify's task on the converted folder, in Node or in a browser. Tensors come and go as files of raw bytes.

import { arrayOf } from '../../../runtime-js/src/tensor.ts';
import type {
  Feeds,
  LoadOptions,
  Metadata,
  Model,
  Tensor,
  TensorType,
  TextTensor,
} from '../../../runtime-js/types/index.d.ts';

interface StoredTensor {
  type: TensorType;
  dims: number[];
  file: string;
}

/** What converter/verify.cpp asks for. */
export interface Task {
  options: LoadOptions;
  browser?: boolean;
  samples: (StoredTensor & { name: string })[][];
}

const TIMING_MILLISECONDS = 250;

/** The median of a few runs. A model that is slow on this back end is not run again. */
async function typicalTime(model: Model, feeds: Feeds, firstTime: number): Promise<number> {
  const times: number[] = [];
  // Browsers round their clock, so quick runs are timed in batches.
  for (const began = performance.now(); firstTime < 8 * TIMING_MILLISECONDS && times.length < 15; ) {
    const start = performance.now();
    let runs = 0;
    for (; performance.now() - start < 2; runs++) await model.run(feeds);
    if (runs > 0) times.push((performance.now() - start) / runs);
    if (performance.now() - began > TIMING_MILLISECONDS) break;
  }
  return times.sort((a, b) => a - b)[(times.length - 1) >> 1] ?? firstTime;
}

/** The converter knows strings by their positions among the labels. */
function asNumbers(output: Tensor | TextTensor, labels: Metadata['labels'] = []): Tensor {
  if (output.type !== 'string') return output;
  return { type: 'int32', dims: output.dims, data: Int32Array.from(output.data, (text) => labels.indexOf(text)) };
}

export async function runTask(
  task: Task,
  load: (options: LoadOptions) => Promise<Model>,
  read: (file: string) => Promise<ArrayBuffer>,
  write: (file: string, content: string | Uint8Array) => Promise<unknown>,
): Promise<void> {
  const model = await load({ ...task.options, seed: 0 });
  const results: StoredTensor[][] = [];
  let first: { feeds: Feeds; time: number } | undefined;
  for (const sample of task.samples) {
    const entries = sample.map(async ({ name, type, dims, file }) => [
      name,
      { type, dims, data: new arrayOf[type](await read(file)) },
    ]);
    const feeds: Feeds = Object.fromEntries(await Promise.all(entries));
    const start = performance.now();
    const outputs = await model.run(feeds, model.outputNames);
    first ??= { feeds, time: performance.now() - start };
    const stored: StoredTensor[] = [];
    for (const { name, labels } of model.outputMetadata) {
      const { type, dims, data } = asNumbers(outputs[name], labels);
      const file = `result-${results.length}-${stored.length}`;
      await write(file, new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
      stored.push({ type, dims, file });
    }
    results.push(stored);
  }
  // Last, since each run moves random operators on.
  const milliseconds = first && (await typicalTime(model, first.feeds, first.time));
  await model.release();
  await write('results.json', JSON.stringify({ results, milliseconds, notes: model.notes }));
}
