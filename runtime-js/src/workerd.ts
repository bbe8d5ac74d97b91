// The entry of workerd.js, for hosts that can't compile bytes. The converter writes the imports above it.

import type { LoadOptions, Model, Prefetched } from '../types/index.d.ts';
import type { Stock } from './download.ts';
import { fail } from './errors.ts';

declare const INDEX: typeof import('./index.ts');
declare const MODULES: Stock['files'];
/** weights.bin, or its shards. */
declare const WEIGHT_FILES: string[];

/** Bundlers can't follow this import, on purpose: weights are often too large for a bundle. */
async function dataModule(path: string): Promise<ArrayBuffer> {
  try {
    return (await import(/* @vite-ignore */ /* webpackIgnore: true */ path)).default;
  } catch (error) {
    fail(
      'BAD_OPTION',
      'workerd.js needs the weights option: import or fetch weights.bin, and pass it to load()',
      error,
    );
  }
}

async function withModules(options: LoadOptions = {}): Promise<LoadOptions> {
  if (options.prefetched) return options;
  const files = { ...MODULES };
  // These hosts give a module no URL, so a replacement fetch gets the bare name.
  for (const name of options.weights ? [] : WEIGHT_FILES)
    files[name] = options.fetch ? name : await dataModule(`./${name}`);
  const prefetched: Stock = { backend: 'wasm', files };
  return { ...options, prefetched };
}

export const load = async (options?: LoadOptions): Promise<Model> => INDEX.load(await withModules(options));

export const prefetch = async (options?: LoadOptions): Promise<Prefetched> =>
  INDEX.prefetch(await withModules({ ...options, threads: 1 }));
