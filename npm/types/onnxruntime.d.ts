// What Transformers.js imports from onnxruntime-web. An application reaches it through a bundler's alias.

export const env: {
  readonly wasm: { numThreads?: number };
  /** Options for the load() of each converted model. Transformers.js has this as `env.backends.onnx.netkiln`. */
  readonly netkiln: Record<string, unknown>;
};

export class Tensor {
  constructor(type: string, data: ArrayLike<number | bigint>, dims: readonly number[]);
  readonly type: string;
  readonly data: ArrayLike<number | bigint>;
  readonly dims: readonly number[];
  readonly size: number;
  readonly location: string;
  dispose(): void;
}

export interface InferenceSession {
  run(feeds: Record<string, Tensor>): Promise<Record<string, Tensor>>;
}

export const InferenceSession: { create(file: Uint8Array): Promise<InferenceSession> };
