/** The array that holds each type's elements. float16 is held as bits, and bool as 0 or 1. */
export interface TensorData {
  float32: Float32Array<ArrayBuffer>;
  float16: Uint16Array<ArrayBuffer>;
  float64: Float64Array<ArrayBuffer>;
  int8: Int8Array<ArrayBuffer>;
  int16: Int16Array<ArrayBuffer>;
  int32: Int32Array<ArrayBuffer>;
  int64: BigInt64Array<ArrayBuffer>;
  uint8: Uint8Array<ArrayBuffer>;
  uint16: Uint16Array<ArrayBuffer>;
  uint32: Uint32Array<ArrayBuffer>;
  uint64: BigUint64Array<ArrayBuffer>;
  bool: Uint8Array<ArrayBuffer>;
}

export type TensorType = keyof TensorData;

export interface Tensor<Type extends TensorType = TensorType> {
  type: Type;
  data: TensorData[Type];
  dims: number[];
}

/** An output that holds class labels. */
export interface TextTensor {
  type: 'string';
  data: string[];
  dims: number[];
}

/** An input. It is typed widely enough for an ONNX Runtime tensor, and checked at each run. */
export interface Feed {
  /** If given, it must be the input's type. */
  readonly type?: string;
  /** Values that fit the input's type. For float16, a Uint16Array holds bits. */
  readonly data: ArrayLike<number | bigint | boolean> | string[];
  /** May be left out when the input's shape is static. */
  readonly dims?: readonly number[];
}

/** Tensor types by name. */
export type Signature = Record<string, TensorType>;
/** The same for outputs, which may be strings. */
export type OutputSignature = Record<string, TensorType | 'string'>;

/** Editors offer the model's names, and any other string is allowed. */
export type Name<Names extends OutputSignature> = (keyof Names & string) | (string & {});
export type Feeds<Names extends OutputSignature = Signature> = { readonly [N in keyof Names]?: Feed } & {
  readonly [name: string]: Feed;
};
export type Results<Names extends OutputSignature = Signature> = {
  [N in keyof Names]: Names[N] extends TensorType ? Tensor<Names[N]> : TextTensor;
} & {
  [name: string]: Tensor;
};

export interface Metadata<Type = TensorType> {
  readonly name: string;
  readonly isTensor: true;
  readonly type: Type;
  /** A dynamic dimension is a string. */
  readonly shape: readonly (number | string)[];
  /** Of a classifier's probabilities: each column's class. Of strings: all that can occur. */
  readonly labels?: readonly (number | string)[];
}

export type BackendName = 'wasm' | 'webgl' | 'webgpu';

export type ErrorCode =
  | 'ABORTED'
  | 'BAD_FEED'
  | 'BAD_OPTION'
  | 'DEVICE_LOST'
  | 'DOWNLOAD_FAILED'
  | 'FILE_CUT_OFF'
  | 'FILE_IS_HTML'
  | 'FILE_MISMATCH'
  | 'NO_BACKEND'
  | 'NOT_CACHED'
  | 'NOT_CONVERTED'
  | 'NOT_ISOLATED'
  | 'OUT_OF_MEMORY'
  | 'RELEASED'
  | 'RUN_FAILED'
  | 'UNSUPPORTED'
  | 'WORKER_FAILED';

export interface ModelError extends Error {
  readonly code: ErrorCode;
}

/** Why a preferred choice was passed over. */
export interface Note {
  readonly code: ErrorCode;
  readonly message: string;
}

/** One step of the plan, summed over all runs since load. */
export interface ProfileEntry {
  kernel: string;
  /** The names of the model's nodes that the step computes. */
  nodes: readonly string[];
  calls: number;
  milliseconds: number;
}

/** The result of prefetch(). It can be posted to a worker or worklet, and used for any number of loads. */
export interface Prefetched {
  readonly backend: BackendName;
}

export interface LoadOptions {
  /** One name, or a list to try in order. Default: the order given at conversion. */
  backend?: BackendName | readonly BackendName[];
  /** Counts the caller. More than 1 needs a conversion with --threads. Default: 1. */
  threads?: number;
  /** By default it is used where the engine has it. `false` gives the same bits on every machine. */
  relaxedSimd?: boolean;
  /** Replaces the global fetch, for caching, credentials or another host. */
  fetch?: (url: string, init: { signal?: AbortSignal }) => Response | Promise<Response>;
  signal?: AbortSignal;
  /** In bytes, after decompression. */
  onProgress?: (progress: { loaded: number; total: number }) => void;
  /** The wasm back end's weights.bin, from somewhere else. */
  weights?: string | URL | ArrayBufferLike | ArrayBufferView | Response | ReadableStream<Uint8Array>;
  prefetched?: Prefetched;
  /** Keeps the downloaded files in the browser's storage. If that fails, `notes` says why. */
  cache?: boolean;
  /** Seeds the random operators. With a seed, the same runs give the same results. */
  seed?: number;
}

/** An input that --state pairs with an output, as the latest finished run left it. */
export interface State {
  readonly input: string;
  readonly output: string;
  /** Undefined at the start. */
  readonly dims: number[] | undefined;
  /** Grows whenever the state is replaced or reset. */
  readonly changes: number;
  /** A copy, which can be fed later to return to this point. Undefined at the start. */
  read(): Tensor | undefined;
}

export interface Model<Inputs extends Signature = Signature, Outputs extends OutputSignature = Signature> {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly Metadata[];
  readonly outputMetadata: readonly Metadata<TensorType | Outputs[keyof Outputs]>[];
  readonly backend: BackendName;
  readonly threads: number;
  readonly notes: readonly Note[];
  readonly state: readonly State[];
  /** Feeds are captured before the call returns, and the outputs belong to the caller. */
  run(feeds: Feeds<Inputs>, outputNames?: readonly Name<Outputs>[]): Promise<Results<Outputs>>;
  /** wasm only. `into` holds tensors to write some or all outputs into, which may be feeds too. */
  runSync(feeds: Feeds<Inputs>, into?: Feeds<Outputs>): Results<Outputs>;
  /** Returns all state to its start, after the runs already queued. */
  reset(): Promise<void>;
  /** Needs a conversion with --profile. */
  profile(): ProfileEntry[];
  /** Waits for queued runs, then frees everything. Safe to repeat. */
  release(): Promise<void>;
}
