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

/** WebGPU's types, in a project that has them. */
export type GpuDevice = typeof globalThis extends { GPUDevice: { prototype: infer Type } } ? Type : object;
export type GpuBuffer = typeof globalThis extends { GPUBuffer: { prototype: infer Type } } ? Type : object;

/** What outputs also have with `preferredOutputLocation`. Reading the `data` of one that lies on a GPU throws. */
export interface Located<Data = TensorData[TensorType]> {
  /** 'texture' is WebGL's, and 'none' a GPU tensor's that has been disposed. */
  readonly location: 'cpu' | 'gpu-buffer' | 'texture' | 'none';
  /** On WebGPU: the elements in row-major order, each in its type's width. */
  readonly gpuBuffer?: GpuBuffer;
  getData(dispose?: boolean): Promise<Data>;
  /** Frees its memory on the GPU. Safe to repeat. */
  dispose(): void;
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
  /** Of ONNX Runtime's tensors, of outputs and of pictures. */
  readonly location?: string;
}

/** An input in a buffer of the model's device, with the usage STORAGE. It is read when its run starts. */
export interface BufferFeed extends Omit<Feed, 'data'> {
  readonly location: 'gpu-buffer';
  readonly gpuBuffer: GpuBuffer;
}

/** Tensor types by name. */
export type Signature = Record<string, TensorType>;
/** The same for outputs, which may be strings. */
export type OutputSignature = Record<string, TensorType | 'string'>;

/** Editors offer the model's names, and any other string is allowed. */
export type Name<Names extends OutputSignature> = (keyof Names & string) | (string & {});
export type Feeds<Names extends OutputSignature = Signature, Kind = Feed> = { readonly [N in keyof Names]?: Kind } & {
  readonly [name: string]: Kind;
};
export type Results<Names extends OutputSignature = Signature> = {
  [N in keyof Names]: Names[N] extends TensorType ? Tensor<Names[N]> : TextTensor;
} & {
  [name: string]: Tensor;
};

export type LocatedResults<Names extends OutputSignature = Signature> = {
  [N in keyof Names]: Results<Names>[N] & Located<Names[N] extends TensorType ? TensorData[Names[N]] : string[]>;
} & {
  [name: string]: Tensor & Located;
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
  /** The application's own WebGPU device, which is never destroyed. With it, `backend` defaults to 'webgpu'. */
  device?: GpuDevice;
  /** Where outputs are delivered: all of them, or each by its name. Default: 'cpu'. */
  preferredOutputLocation?: OutputLocation | { readonly [name: string]: OutputLocation };
}

/** 'gpu-buffer' leaves an output on the GPU, if the back end has one. */
export type OutputLocation = 'cpu' | 'gpu-buffer';

/** An input that --state pairs with an output, as the latest finished run left it. */
export interface State {
  readonly input: string;
  readonly output: string;
  /** Undefined at the start. */
  readonly dims: number[] | undefined;
  /** Grows whenever the state is replaced or reset. */
  readonly changes: number;
  /** A copy, which can be fed later to return to this point. Undefined at the start. wasm only. */
  read(): Tensor | undefined;
  /** The same on every back end, after the runs already queued. */
  download(): Promise<Tensor | undefined>;
}

export interface Model<
  Inputs extends Signature = Signature,
  Outputs extends OutputSignature = Signature,
  Given = Results<Outputs>,
> {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly Metadata[];
  readonly outputMetadata: readonly Metadata<TensorType | Outputs[keyof Outputs]>[];
  readonly backend: BackendName;
  readonly threads: number;
  /** On WebGPU. It changes when a lost one is replaced. */
  readonly device?: GpuDevice;
  readonly notes: readonly Note[];
  readonly state: readonly State[];
  /** Feeds are captured before the call returns, and the outputs belong to the caller. */
  run(feeds: Feeds<Inputs, Feed | BufferFeed>, outputNames?: readonly Name<Outputs>[]): Promise<Given>;
  /** wasm only. `into` holds tensors to write some or all outputs into, which may be feeds too. */
  runSync(feeds: Feeds<Inputs>, into?: Feeds<Outputs>): Given;
  /** Returns all state to its start, after the runs already queued. */
  reset(): Promise<void>;
  /** Needs a conversion with --profile. */
  profile(): ProfileEntry[];
  /** Waits for queued runs, then frees everything. Safe to repeat. */
  release(): Promise<void>;
}
