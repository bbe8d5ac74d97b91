import type { ConvertOptions } from './index.js';

/** The flags of convert-model, in camel case. Paths are relative to the project's root. */
export interface ModelOptions
  extends Omit<ConvertOptions, 'output' | 'name' | 'externalData' | 'signal' | 'onProgress' | 'verify'> {
  /** Runs the result once converted, and compares it with the reference evaluator or with the test data in a folder. */
  verify?: boolean | string;
  /** Makes load() start a worker, and run the model there. For Vite and webpack. */
  worker?: boolean;
}

/** The options for every model, and those of the plugin itself. */
export interface PluginOptions extends ModelOptions {
  /** Options for single models, by path from the project's root. Each replaces the shared option of its name. */
  models?: Readonly<Record<string, ModelOptions>>;
  /** Where conversions are kept. Default: `node_modules/.cache/netkiln`. */
  cacheDir?: string;
  /** Whether to write `model.onnx.d.ts` beside `model.onnx`. Default: true. */
  types?: boolean;
  /** For Vite: makes Transformers.js run converted models, in place of ONNX Runtime. */
  transformers?: boolean;
}
