// Compiled, never run. It names every exported type, and both gives and takes values of them.

import {
  type BackendName,
  type ErrorCode,
  type Feed,
  type Feeds,
  type Inputs,
  type LoadOptions,
  load,
  type Metadata,
  type Model,
  type ModelError,
  type Name,
  type Note,
  type Outputs,
  type Prefetched,
  type ProfileEntry,
  prefetch,
  type Results,
  type Signature,
  type Tensor,
  type TensorData,
  type TensorType,
} from 'dense';
import {
  type ImageOptions,
  type ImageTensor,
  imageToTensor,
  type PixelFormat,
  type Pixels,
  tensorToImageData,
  topK,
} from 'dense/image';
import { topK as topKByFile } from 'dense/image.js';
import * as workerd from 'dense/workerd.js';

const backends: readonly BackendName[] = ['wasm', 'webgl', 'webgpu'];
const options: LoadOptions = {
  backend: backends,
  threads: 2,
  relaxedSimd: false,
  fetch: (url, { signal }) => fetch(url.replace('a', 'b'), { signal }),
  signal: new AbortController().signal,
  onProgress: ({ loaded, total }) => console.log(loaded / total),
};
const prefetched: Prefetched = await prefetch(options);
prefetched.backend satisfies BackendName;
const model: Model<Inputs, Outputs> = await load({ backend: 'wasm', fetch, prefetched });
export const anyModel: Model = await load();
for (const weights of [
  'a',
  new URL('a'),
  new ArrayBuffer(1),
  new Uint8Array(1),
  new Response(),
  new ReadableStream(),
]) {
  (await workerd.load({
    weights,
    fetch: () => new Response(),
    prefetched: await workerd.prefetch(),
  })) satisfies typeof model;
}

export const inputs: Inputs = { x: 'float32', scale: 'float32', count: 'int32' };
export const signature: Signature = { y: 'float32', next: 'int32' } satisfies Outputs;
const x: Tensor<'float32'> = { type: 'float32', data: new Float32Array(32), dims: [1, 32] };
const loose: Feed[] = [
  x,
  { data: [1] },
  { data: [1n], dims: [1] as const },
  { type: String(), data: [true] },
  { data: ['text'] },
];
const feeds: Feeds<Inputs> = { x, scale: loose[1], [model.inputNames[2]]: loose[2] };
const names: Name<Outputs>[] = ['y', model.outputNames[1]];
const results: Results<Outputs> = await model.run(feeds, names);
results.y.data satisfies Float32Array<ArrayBuffer>;
results.next satisfies { type: 'int32'; data: Int32Array; dims: number[] };
results[model.outputNames[0]] satisfies Tensor;
model.runSync(feeds, { next: results.next }).y satisfies Tensor<'float32'>;
(await model.run({} as Record<string, Feed>, model.outputNames)) satisfies Results;
model.runSync({} as Feeds);
model.release() satisfies Promise<void>;

const ports: readonly Metadata[] = [...model.inputMetadata, ...model.outputMetadata];
ports[0] satisfies { name: string; isTensor: true; type: TensorType; shape: readonly (number | string)[] };
model satisfies { backend: BackendName; threads: number; notes: readonly Note[] };
model.notes[0] satisfies { code: ErrorCode; message: string };
const profile: ProfileEntry[] = model.profile();
profile[0] satisfies { kernel: string; nodes: readonly string[]; calls: number; milliseconds: number };

export const arrays = (data: TensorData) =>
  data satisfies {
    float32: Float32Array;
    float16: Uint16Array;
    float64: Float64Array;
    int8: Int8Array;
    int16: Int16Array;
    int32: Int32Array;
    int64: BigInt64Array;
    uint8: Uint8Array;
    uint16: Uint16Array;
    uint32: Uint32Array;
    uint64: BigUint64Array;
    bool: Uint8Array;
  };

const codes: ErrorCode[] = [
  'ABORTED',
  'BAD_FEED',
  'BAD_OPTION',
  'DEVICE_LOST',
  'DOWNLOAD_FAILED',
  'FILE_CUT_OFF',
  'FILE_IS_HTML',
  'FILE_MISMATCH',
  'NO_BACKEND',
  'NOT_CONVERTED',
  'NOT_ISOLATED',
  'OUT_OF_MEMORY',
  'RELEASED',
  'RUN_FAILED',
  'UNSUPPORTED',
  'WORKER_FAILED',
];
export const explain = (error: ModelError): unknown => (codes.includes(error.code) ? error.message : error.cause);

const pixels: Pixels = { data: new Uint8Array(4), width: 1, height: 1 };
const format: PixelFormat = { channels: 'bgr', layout: 'nhwc', range: 255, mean: [1, 2, 3], std: 2 };
const letterbox: ImageOptions = { ...format, width: 8, height: 8, fit: 'letterbox', background: 'white' };
const picture: ImageTensor = imageToTensor(new Image(), letterbox);
picture satisfies Tensor<'float32'> & { placement: { x: number; y: number; width: number; height: number } };
const asBytes: ImageOptions<'uint8'> = { type: 'uint8', fit: 'crop', channels: 'rgba', layout: 'nchw' };
imageToTensor(pixels, asBytes) satisfies ImageTensor<'uint8'> & Tensor<'uint8'>;
imageToTensor(new ImageData(1, 1), { fit: 'stretch', channels: 'gray', mean: 1, std: [2] }) satisfies Feed;
tensorToImageData(results.y, { channels: 'rgb' }) satisfies ImageData;
topK(results.y, 3, { softmax: true })[0] satisfies { index: number; value: number };
topKByFile([1, 2n]);

// These show that the types above didn't pass by being `any`.
// @ts-expect-error: an output has its own type
results.next.data satisfies Float32Array;
// @ts-expect-error: there is no such back end
await load({ backend: 'abacus' });
// @ts-expect-error: a picture's tensor has the type that was asked for
imageToTensor(pixels, asBytes).data satisfies Float32Array;
