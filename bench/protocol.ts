// What the benchmark and its pages say to each other.

export interface Tensor {
  readonly type: string;
  readonly dims: readonly number[];
  readonly data: ArrayBufferView & { readonly length: number };
}
export type Tensors = Record<string, Tensor>;

export type Backend = 'wasm' | 'webgl' | 'webgpu';

/** One way to run a network. `fma-limit` runs no network: it is a loop of multiply-adds in registers. */
export interface Contestant {
  readonly engine: 'netkiln' | 'onnxruntime-web' | 'litert' | 'wllama' | 'transformers' | 'fma-limit';
  readonly backend: Backend;
  readonly threads: number;
  readonly relaxedSimd?: boolean;
}

/** For a language model: a run feeds the tokens from `past` on, and the cache holds those before. */
export interface Step {
  readonly tokens: readonly number[];
  readonly past: number;
}

export interface Job extends Contestant {
  /** The URLs of the case's folder and of the converted one. */
  readonly source: string;
  readonly converted: string;
  readonly externalData: readonly string[];
  readonly isTwin: boolean;
  readonly feeds: Tensors;
  readonly step?: Step;
}

/** What an engine holds, and what one warm run asks of the GPU. */
export interface Resources {
  readonly wasmBytes: number;
  readonly textureBytes: number;
  readonly draws: number;
  readonly programs: number;
  readonly dispatches: number;
}

/** The page's `globalThis.driver`. */
export interface Driver {
  /** Downloads the engine and the model, and runs once. Resolves to the milliseconds that all of it took. */
  start(job: Job): Promise<number>;
  /** Runs for at least this long and at least once. Resolves to the mean milliseconds of a run. */
  time(milliseconds: number): Promise<number>;
  /** Of the latest run. A language model answers the case's own prompt for this. */
  outputs(): Promise<Tensors>;
  resources(): Resources;
}

/** One run of `fma-limit`: fma_limit.cpp has 10 accumulators of 4 lanes. */
export const FMA_ITERATIONS = 100_000;
export const FMA_MULTIPLY_ADDS = FMA_ITERATIONS * 10 * 4;
