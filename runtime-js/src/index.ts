// The entry of index.js. It is bundled once for each set of parts, and importing it touches no host global.

import type { LoadOptions, Model, Prefetched } from '../types/index.d.ts';
import { controlFlow } from './control.ts';
import { gpuBackend } from './gpu/runner.ts';
import { type Backends, loadModel, prefetchModel } from './load.ts';
import { wasmBackend } from './wasm/backend.ts';
import { outsideHeap } from './wasm/holder.ts';
import { threadPool } from './wasm/pool.ts';
import { openWebGl } from './webgl/device.ts';
import { openWebGpu } from './webgpu/device.ts';

const backends: Backends = {
  wasm: WITH_WASM
    ? wasmBackend({
        startPool: WITH_THREADS ? threadPool : undefined,
        control: WITH_CONTROL ? controlFlow(outsideHeap) : undefined,
      })
    : undefined,
  webgl: WITH_WEBGL ? gpuBackend('webgl', openWebGl, WITH_CONTROL ? controlFlow : undefined) : undefined,
  webgpu: WITH_WEBGPU ? gpuBackend('webgpu', openWebGpu, WITH_CONTROL ? controlFlow : undefined) : undefined,
};

export const load = (options?: LoadOptions): Promise<Model> => loadModel(FOLDER, backends, { ...options });

export const prefetch = (options?: LoadOptions): Promise<Prefetched> => prefetchModel(FOLDER, backends, { ...options });
