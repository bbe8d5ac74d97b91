// contents.test.js checks this with tsc against the installed package. It is never run.

import { ConversionError, type ConvertOptions, convert, inspect } from 'netkiln';

const options = {
  output: new URL('file:///out'),
  backend: ['webgpu', 'wasm'],
  shape: { x: [1, 3] },
  dim: { batch: 1 },
  constant: { scale: 2, sizes: [[1n, 2n]], table: new Uint8Array(), stored: 'table.npy' },
  externalData: [{ path: 'weights', data: new Blob() }],
  kernels: 'eigen',
  weights: 'int8',
  threads: true,
  verify: 'test-data',
  signal: AbortSignal.timeout(1000),
  onProgress: ({ activity }) => activity.toUpperCase(),
} satisfies ConvertOptions;

const { files, summary } = await convert(new ArrayBuffer(0), options);
export const blob = new Blob([files['index.js']]);
export const kernels: number | undefined = summary.backends.wasm?.kernels;
export const time: number | null | undefined = summary.verified?.runs[0].milliseconds;
export const lacks: string[] = (await inspect('model.onnx', { dim: { batch: 1 } })).lacks.webgl;
export const statusOf = (error: unknown): 1 | 2 | false => error instanceof ConversionError && error.status;

// @ts-expect-error: there is no such back end.
await convert('model.onnx', { backend: 'cuda' });
// @ts-expect-error: options are in camel case.
await convert('model.onnx', { 'emit-source': true });
// @ts-expect-error: inspect() converts nothing.
await inspect('model.onnx', { verify: true });
// @ts-expect-error: a model is a path or bytes.
await convert(42);
