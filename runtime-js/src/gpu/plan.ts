// What the converter tells the WebGL and WebGPU runners. Tensors are referred to by their position in `tensors`.

import type { Plan, Port, Size, SizeCode, StepLabel } from '../manifest.ts';

export interface GpuTensor extends Port {
  /** For messages. */
  readonly name: string;
  /** Its texture or buffer, which tensors that are never live together share. */
  readonly home: number;
  /** Whether row r lies in layer r % 4 of an array texture. */
  readonly layered?: boolean;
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

/** Its code runs whenever the feeds' sizes change. */
export interface GpuPlan extends Plan, SizeCode {
  readonly tensors: readonly GpuTensor[];
  /** A feed that no shader reads has no tensor. */
  readonly inputs: readonly (Port & { readonly tensor?: number })[];
  readonly outputs: readonly (Port & { readonly tensor: number })[];
  /** Flags that reject the run if they come out true. */
  readonly checks: readonly (readonly [tensor: number, message: string])[];
  /** Runs once, after the weights have arrived. */
  readonly prepare: Steps;
  readonly steps: Steps;
  readonly profile?: boolean;
}
