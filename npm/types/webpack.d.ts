import type { WebpackPluginInstance } from 'webpack';
import type { PluginOptions } from './plugin.js';

export type { ModelOptions, PluginOptions } from './plugin.js';

/** Converts each imported model, so that `import { load } from './model.onnx'` works. */
export default function netkiln(options?: PluginOptions): WebpackPluginInstance;
