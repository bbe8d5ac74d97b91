// What the converter writes at the top of index.js.

import type { Model } from '../types/index.d.ts';
import type * as half from './half.ts';
import type { Manifest } from './manifest.ts';
import type { OpenSizes } from './open-sizes.ts';
import type { KeeperFactory } from './state/keeper.ts';
import type { createProfiler } from './wasm/profiler.ts';

export type Adjustable = { -readonly [Member in keyof Model]: Model[Member] };

/** Each of these is a script in parts/, which adds itself to the folder. A model carries only those that it needs. */
export interface Parts {
  /** For float16 inputs and outputs. */
  half: typeof half;
  /** For --inline. */
  decodeBase64(text: string, length: number): Uint8Array;
  /** For sizes that are open. */
  OpenSizes?: typeof OpenSizes;
  /** For state and random operators. */
  keeper?: KeeperFactory;
  /** For default inputs, and for labels. Each changes a loaded model. */
  withDefaults?(model: Adjustable): void;
  withLabels?(model: Adjustable): void;
  /** For --profile on wasm. */
  profiler?: typeof createProfiler;
}

export interface Folder extends Parts {
  readonly manifest: Manifest;
  /** For each file, its URL or, with --inline, its bytes in base64. */
  readonly assets: Readonly<Record<string, () => URL | string>>;
}

declare global {
  /** A constant of the converted module, and not of the host. */
  const FOLDER: Folder;

  /** Replaced by true or false when index.js is bundled, which drops the other parts' code. */
  const WITH_WASM: boolean;
  const WITH_THREADS: boolean;
  const WITH_CONTROL: boolean;
  const WITH_WEBGL: boolean;
  const WITH_WEBGPU: boolean;
}
