export type BackendName = 'wasm' | 'webgl' | 'webgpu';

export type Bytes = ArrayBuffer | ArrayBufferView | Blob;

/** A model file: its bytes, or in Node its path or `file:` URL. In a browser, a string or URL is downloaded. */
export type ModelSource = string | URL | Bytes;

type Numbers = number | bigint | boolean | readonly Numbers[];

/** What `inspect` and `convert` share. The options are the flags of convert-model, in camel case. */
export interface InspectOptions {
  /** Cuts the model at these tensors, which become its inputs. */
  inputs?: string | readonly string[];
  /** Cuts the model at these tensors, which become its only outputs. */
  outputs?: string | readonly string[];
  /** Which signature of a TFLite file to take. Default: `serving_default`, or else the first. */
  signature?: string;
  /** Fixes the shapes of inputs, by name. */
  shape?: Readonly<Record<string, readonly number[]>>;
  /** Fixes symbolic dimensions, by name. */
  dim?: Readonly<Record<string, number>>;
  /** Turns inputs into constants: numbers, the bytes of a .pb or .npy file, or in Node the path of one. */
  constant?: Readonly<Record<string, Numbers | string | Bytes>>;
  /** Outputs that the model keeps for its next run, by the inputs that read them. A `*` on each side is the same text. */
  state?: Readonly<Record<string, string>> | string | readonly string[];
  /** Outputs of which only the last position along axis 1 is computed. */
  last?: string | readonly string[];
  /** For a model that is given as bytes: its file name, for messages. Default: a File's own, or `model.onnx`. */
  name?: string;
  /** For a model that is given as bytes: the files that it names, such as its external data or .npy files. */
  externalData?: readonly { path: string; data: Bytes }[];
  /** Ends the work at once, and rejects with the signal's reason. An earlier output stays as it was. */
  signal?: AbortSignal;
  /** Is told each stage as it starts, in words such as "Optimising". */
  onProgress?: (progress: Progress) => void;
}

export interface ConvertOptions extends InspectOptions {
  /** In Node, also write the folder here, as `-o` does. By default nothing is written. */
  output?: string | URL;
  /** In order of preference. Default: `'wasm'`. */
  backend?: 'auto' | BackendName | `${BackendName},${string}` | readonly BackendName[];
  /** The wasm kernel set. Default: `'tuned'`. */
  kernels?: 'tuned' | 'eigen';
  /** Also builds the multi-threaded wasm module. */
  threads?: boolean;
  /** How float weights are stored. Default: as in the model. */
  weights?: 'f32' | 'f16' | 'int8' | 'int4';
  /** With `weights: 'int8'` or `'int4'`: products also round their inputs to 8 bits. */
  activations?: 'int8';
  /** No file of weights is larger than so many megabytes. */
  shard?: number;
  /** Puts the wasm modules and weights inside index.js. */
  inline?: boolean;
  /** Runs the result, and compares it with the reference evaluator or, in Node, with the test data in a folder. */
  verify?: boolean | string | URL;
  /** Builds with per-kernel timers. */
  profile?: boolean;
  /** Adds the generated C++ and shaders, below source/. */
  emitSource?: boolean;
  /** Adds report.html. */
  report?: boolean;
}

export interface Progress {
  activity: string;
  /** In bytes, while a browser downloads the compiler. */
  loaded?: number;
  total?: number;
}

export interface PortRemarks {
  /** An input that has a default value. */
  optional?: true;
  /** Of a TFLite file's quantised port, whose real value is `scale * (level - zeroPoint)`. */
  scale?: number;
  zeroPoint?: number;
}

/** An input or output. A dynamic size is a string: its name, or its formula. */
export interface Port extends PortRemarks {
  name: string;
  type: string;
  shape: (number | string)[];
}

/** What a file leaves unsaid about a model that can't be imported is null. */
export interface DeclaredPort extends PortRemarks {
  name: string;
  type: string | null;
  shape: (number | string)[] | null;
}

export interface Inspection {
  model: string;
  /** 0 for a TFLite file, which has none. */
  opset: number;
  inputs: DeclaredPort[];
  outputs: DeclaredPort[];
  operators: { name: string; count: number; supported: boolean }[];
  /** Each reason why a back end would refuse the model. */
  lacks: Record<BackendName, string[]>;
  warnings?: string[];
}

export interface VerifiedRun {
  /** The back end and its build, such as "wasm, relaxed SIMD". */
  on: string;
  /** As a fraction of an output's largest magnitude. Null where a browser lacks the back end, and `notes` says why. */
  error: number | null;
  /** The time of one run. */
  milliseconds: number | null;
  notes: { code: string; message: string }[];
}

export interface Summary {
  model: string;
  folder: string;
  inputs: Port[];
  outputs: Port[];
  /** `workingBytes` is null where it follows the input sizes. */
  backends: {
    [Name in BackendName]?: { steps: number; kernels: number; workingBytes: number | null; weightBytes: number | null };
  };
  /** Each file's size in bytes. */
  files: Record<string, number>;
  verified?: { against: string; dataSets: number; tolerance: number; runs: VerifiedRun[]; costOfWeights?: number };
  warnings?: string[];
}

export interface Conversion {
  /** The converted folder, by relative path. */
  files: Record<string, Uint8Array<ArrayBuffer>>;
  summary: Summary;
}

/** A refusal, with the message of convert-model. */
export class ConversionError extends Error {
  /** The exit status of convert-model: 1 when the model or its verification failed, and 2 for a wrong option. */
  readonly status: 1 | 2;
}

/** Converts a model, off the calling thread. */
export function convert(model: ModelSource, options?: ConvertOptions): Promise<Conversion>;

/** Describes a model, and what each back end lacks for it. */
export function inspect(model: ModelSource, options?: InspectOptions): Promise<Inspection>;
