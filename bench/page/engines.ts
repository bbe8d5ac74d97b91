// Each engine, loaded and called as its own documentation says. A run starts and ends with arrays in JavaScript.

import type { Tensor as OrtTensor } from 'onnxruntime-web';
import type { Feeds, Model } from '../../runtime-js/types/index.d.ts';
import { FMA_ITERATIONS, type Job, type Tensor, type Tensors } from '../protocol.ts';

export interface Run {
  (): Promise<Tensors>;
  /** Comes before each turn, and isn't timed. */
  rewind?(): Promise<unknown>;
  /** Replaces a turn, for an engine that times itself. Resolves to the milliseconds of a run. */
  time?(): Promise<number>;
  /** Gives the outputs to check, where those of the timed runs have no expected values. */
  outputs?(): Promise<Tensors>;
}

export type Engines = Partial<Record<Job['engine'], (job: Job) => Promise<Run>>>;

export async function loadNetkiln({ converted, backend, threads, relaxedSimd }: Job): Promise<Model> {
  const { load } = await import(`${converted}/index.js`);
  const model = await load({ backend, threads, relaxedSimd });
  if (model.threads !== threads) throw new Error(`ran on ${model.threads} threads: ${JSON.stringify(model.notes)}`);
  return model;
}

async function netkiln(job: Job): Promise<Run> {
  const model = await loadNetkiln(job);
  return () => model.run(job.feeds as unknown as Feeds);
}

/** The smallest build that has each back end. */
const ORT_BUILDS = { wasm: 'ort.wasm.bundle.min.mjs', webgl: 'ort.webgl.min.mjs', webgpu: 'ort.webgpu.bundle.min.mjs' };

export async function loadOnnxruntimeWeb({ source, externalData, backend, threads }: Job) {
  const build = `/peers/onnxruntime-web/dist/${ORT_BUILDS[backend]}`;
  const ort: typeof import('onnxruntime-web') = await import(build);
  ort.env.wasm.numThreads = threads;
  const session = await ort.InferenceSession.create(`${source}/model.onnx`, {
    executionProviders: [backend],
    externalData: externalData.map((path) => ({ path, data: `${source}/${path}` })),
  });
  if (ort.env.wasm.numThreads !== threads) throw new Error(`ran on ${ort.env.wasm.numThreads} threads`);
  const tensorOf = ({ type, data, dims }: Tensor) =>
    new ort.Tensor(type as OrtTensor.Type, data as OrtTensor.DataType, dims);
  const feedsOf = (tensors: Tensors) =>
    Object.fromEntries(Object.entries(tensors).map(([name, it]) => [name, tensorOf(it)]));
  return { session, feedsOf };
}

async function onnxruntimeWeb(job: Job): Promise<Run> {
  const { session, feedsOf } = await loadOnnxruntimeWeb(job);
  const feeds = feedsOf(job.feeds);
  return () => session.run(feeds) as Promise<Tensors>;
}

function channelsLast({ data, dims: [batch, channels, height, width] }: Tensor): [Float32Array<ArrayBuffer>, number[]] {
  const planes = data as Float32Array;
  const pixels = Float32Array.from(
    planes,
    (_, k) => planes[(k % channels) * height * width + Math.floor(k / channels)],
  );
  return [pixels, [batch, height, width, channels]];
}

/** A twin's input and output are channels last. Changing the input's layout isn't timed. */
async function litert({ source, threads, feeds, isTwin }: Job): Promise<Run> {
  const build = '/litert.js';
  const { loadLiteRt, loadAndCompile, Tensor }: typeof import('@litertjs/core') = await import(build);
  await loadLiteRt('/peers/@litertjs/core/wasm/');
  const model = await loadAndCompile(`${source}/model.tflite`, {
    accelerator: 'wasm',
    cpuOptions: { numThreads: threads },
  });
  if (isTwin && !model.isFullyAccelerated) throw new Error('XNNPACK took only a part of the twin');

  const [feed] = Object.values(feeds);
  const [pixels, shape] = isTwin ? channelsLast(feed) : [feed.data as Float32Array<ArrayBuffer>, [...feed.dims]];
  const ports = model.getOutputDetails().map(({ name, shape: [batch, ...others] }) =>
    // No twin has an output with both channels and pixels, so only the dims need reordering.
    isTwin
      ? { name: 'output', dims: [batch, ...others.slice(-1), ...others.slice(0, -1)] }
      : { name, dims: [batch, ...others] },
  );
  return async () => {
    const input = new Tensor(pixels, shape);
    const outputs = await model.run(input);
    const results = ports.map(({ name, dims }, k) => [
      name,
      { type: 'float32', dims, data: outputs[k].toTypedArray() },
    ]);
    for (const tensor of [input, ...outputs]) tensor.delete();
    return Object.fromEntries(results);
  };
}

async function fmaLimit(): Promise<Run> {
  const { instance } = await WebAssembly.instantiateStreaming(fetch('/fma_limit.wasm'));
  const spin = instance.exports.spin as (iterations: number, factor: number) => number;
  return async () => {
    spin(FMA_ITERATIONS, 0.5);
    return {};
  };
}

export const ENGINES: Engines = { netkiln, 'onnxruntime-web': onnxruntimeWeb, litert, 'fma-limit': fmaLimit };
