// Lets the examples be type-checked before their models are converted. A converted folder's own types take precedence.

declare module '*/model/index.js' {
  type Model = import('../../runtime-js/types/index.d.ts').Model<Record<never, never>, Outputs>;
  type Outputs = Record<'scores' | 'logits' | 'last_hidden_state' | 'depth' | 'activation_10', 'float32'>;
  type Located = import('../../runtime-js/types/index.d.ts').LocatedResults<Outputs>;
  export function load(
    options: import('../../runtime-js/types/index.d.ts').LoadOptions & { preferredOutputLocation: unknown },
  ): Promise<import('../../runtime-js/types/index.d.ts').Model<Record<never, never>, Outputs, Located>>;
  export function load(options?: import('../../runtime-js/types/index.d.ts').LoadOptions): Promise<Model>;
}

declare module '*/model/image.js' {
  export const imageToTensor: typeof import('../../runtime-js/types/image.d.ts').imageToTensor;
  export const imageFeed: typeof import('../../runtime-js/types/image.d.ts').imageFeed;
  export const drawTensor: typeof import('../../runtime-js/types/image.d.ts').drawTensor;
  export const topK: typeof import('../../runtime-js/types/image.d.ts').topK;
}

declare module '*/in-worker.js' {
  type Model = import('../../runtime-js/types/index.d.ts').Model<Record<never, never>, Outputs>;
  type Outputs = Record<'logits' | 'last_hidden_state' | 'output', 'float32'>;
  export type WorkerModel = Pick<Model, 'run' | 'reset' | 'release'>;
  export function load(options?: import('../../runtime-js/types/index.d.ts').LoadOptions): Promise<WorkerModel>;
}
