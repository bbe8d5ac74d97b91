// What the converter tells the WebGL and WebGPU runners. Tensors are referred to by their position in `tensors`.

import type { Plan, Port, Size, SizeCode, Stage, StepLabel } from '../manifest.ts';

export interface GpuTensor extends Port {
  /** For messages. */
  readonly name: string;
  /** Its texture or buffer, which tensors that are never live together share. */
  readonly home: number;
  /** Whether row r lies in layer r % 4 of an array texture. */
  readonly layered?: boolean;
  /** Whether its home keeps its contents when it grows, as a state's does. */
  readonly lasting?: boolean;
  /** Set if it is filled once, at load. A spent one is needed only by `prepare`. */
  readonly fixed?: 'kept' | 'spent';
  /** The byte offset of its elements in the weights file. */
  readonly at?: number;
}

/** One draw or dispatch. */
export interface Step {
  /** A position in the shaders file, which holds the id and then each program's source, ended by a zero. */
  readonly program: number;
  readonly reads: readonly number[];
  readonly writes: readonly number[];
  /** The uniform block. */
  readonly words: readonly Size[];
  /** How many fragments or workgroups to launch, and the first fragment's position. */
  readonly count: Size;
  readonly first?: Size;
  readonly label?: StepLabel;
}

/** Steps that run `times` times. Before each time, the register `counter` takes its number and the code runs. */
export interface Repeat extends SizeCode {
  readonly times: Size;
  readonly counter: number;
  readonly steps: readonly Step[];
}

export type Steps = readonly (Step | Repeat)[];

/** What is received, but read by no shader, has no tensor. */
export interface GpuPort extends Port {
  readonly tensor?: number;
}

export interface GpuStage extends Stage<GpuPort> {
  /** The tensors that it is the first to use. */
  readonly makes: readonly number[];
  readonly steps: Steps;
}

export interface GpuPlan extends Plan {
  readonly tensors: readonly GpuTensor[];
  /** Runs once, after the weights have arrived. */
  readonly prepare: GpuStage;
  readonly stages: readonly GpuStage[];
  /** Positions among the feeds and the outputs. A cache's two tensors have one home. */
  readonly states?: readonly { readonly input: number; readonly output: number }[];
  readonly profile?: boolean;
}
