// `netkiln/onnxruntime`: what Transformers.js imports from onnxruntime-web, served by converted models.

import { env as library } from '@huggingface/transformers';
import type { LoadOptions } from '../../../runtime-js/types/index.d.ts';
import { answerModelFiles, importConverted, pathIn } from './model-files.ts';
import { operatorSession } from './operators.ts';
import { ModelSession } from './session.ts';

export { Tensor } from './tensor.ts';

const wasm: { numThreads?: number } = {};
const netkiln: LoadOptions = {};

export const env = {
  // The library reads this while it starts, which is the first moment at which its own settings exist.
  get wasm() {
    answerModelFiles();
    return wasm;
  },
  netkiln,
};

/** As many as onnxruntime-web would take. */
const usualThreads = (): number =>
  globalThis.crossOriginIsolated ? Math.min(4, Math.ceil((navigator.hardwareConcurrency || 1) / 2)) : 1;

export const InferenceSession = {
  async create(file: Uint8Array) {
    const path = pathIn(file);
    if (path === undefined) return operatorSession(file);
    const { load } = await importConverted(path);
    const threads = wasm.numThreads || usualThreads();
    return new ModelSession(await load({ threads, cache: library.useBrowserCache, ...netkiln }));
  },
};
