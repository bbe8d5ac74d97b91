// What the converter tells the runtime. It is embedded in index.js, and is internal: both sides change together.

import type { TensorType } from '../types/index.d.ts';

/** A number known at conversion, or a register of the shape program. */
export type Size = number | readonly [register: number];

/**
 * target = a op b. `div` rounds down, and gives 0 where b is 0. `broadcast` is b where a is 1, else a.
 * `scale` is floor(a * b) in float32 arithmetic, and its b is the only number that may be a fraction.
 */
export type Instruction = readonly [
  op: 'add' | 'mul' | 'div' | 'min' | 'max' | 'broadcast' | 'scale',
  target: number,
  a: Size,
  b: Size,
];

/** A register that takes a size of a feed or, if `origin` names a node, a size that depends on data. */
export type SizeSource = readonly [register: number, origin?: string];

/** One that comes out as 0 rejects the run. */
export type Guard = readonly [holds: Size, message: string, sources: readonly SizeSource[]];

/** One part of the shape program. */
export interface SizeCode {
  readonly code: readonly Instruction[];
  readonly guards: readonly Guard[];
}

/** A tensor that crosses between the runtime and a back end's kernels. Its type is never float16. */
export interface Port {
  readonly type: TensorType;
  readonly dims: readonly Size[];
  /** On receiving it: the axes whose register takes the actual size. */
  readonly binds?: readonly number[];
  /** For a feed that decides sizes: the registers that take its elements, saturated to plus or minus 2^31 - 1. */
  readonly values?: readonly number[];
}

/** What every back end's plan has. */
export interface Plan {
  /** Ties a back end's files to one conversion. Its weights file starts with this number, as a little-endian uint32. */
  readonly id: number;
  readonly registers: number;
  readonly stages: readonly Stage[];
}

/** With --profile, what a step is called and which of the model's nodes it computes. */
export interface StepLabel {
  readonly kernel: string;
  readonly nodes: readonly string[];
}

/**
 * Steps that run without the runtime's help. To run a stage: bind the sizes of what it receives; if any register has
 * changed since it last ran, run its code, check its guards and lay it out; copy in what it receives; run the steps; look
 * at the checks; then do `next` with the tensors in `send`. A back end's ports say where their tensors lie.
 */
export interface Stage<P extends Port = Port> extends SizeCode {
  /** The feeds, a loop body's iteration (int64) and carried values, or the results of the If or Loop before it. */
  readonly receive: readonly P[];
  /** Flags that reject the run if they come out true. */
  readonly checks?: readonly (P & { readonly message: string })[];
  readonly send: readonly P[];
  /** Whether the elements of send[0] decide what runs next. */
  readonly decides?: boolean;
  readonly next: Action<this>;
}

/**
 * `if` and `loop` run nested lists of stages, whose memory is reused as soon as they return, so their results must be
 * copied elsewhere before the following stage receives them.
 */
export type Action<S> =
  /** The last stage of a list: `send` holds the results. */
  | { readonly kind: 'return' }
  /** Stores the int32 or int64 elements of send[0] in registers, saturated to plus or minus 2^31 - 1. */
  | { readonly kind: 'read'; readonly into: readonly number[] }
  /** The branches receive nothing. */
  | { readonly kind: 'if'; readonly condition: Size; readonly whenTrue: readonly S[]; readonly whenFalse: readonly S[] }
  /**
   * `send` holds the first carried values. The body returns a bool that says whether to go on, the next carried
   * values, and slices. The following stage receives the last carried values, then each slice stacked along a new
   * first axis. Without iterations, a stack's sizes that are still to be bound are 0.
   */
  | { readonly kind: 'loop'; readonly trips: Size; readonly body: readonly S[] };

/** `at` is a byte offset from the heap's start. */
export interface WasmPort extends Port {
  readonly at: Size;
}

export interface WasmStage extends Stage<WasmPort> {
  /** The bytes of heap that must exist. */
  readonly memory: Size;
  /** The heap offset of the table: for each step, its length and then its words, as int32. */
  readonly table: number;
  readonly steps: readonly (readonly Size[])[];
  readonly labels?: readonly StepLabel[];
}

/**
 * The modules import `env.memory`, shared for the threaded ones, and export:
 *
 *   id(): number                    the plan's id, as an int32
 *   run(heap, table, count)         runs `count` steps; `heap` is an address and `table` an offset from it
 *   __stack_pointer                 a mutable global, to set to the end of this thread's stack before any call
 *   serve(), stop()                 threaded only: a worker calls serve(), which returns after another calls stop()
 *
 * Threaded modules also import `env.waiting(isNew)`, which run() calls every few milliseconds while it waits for workers.
 *
 * Memory: 64 KiB for the module itself, `stackBytes` for each thread, then the heap. All of it stays below 2 GiB.
 * The files are simd.wasm, relaxed.wasm and, with `threads`, simd-threads.wasm and relaxed-threads.wasm.
 */
export interface WasmPlan extends Plan {
  readonly stackBytes: number;
  readonly threads: boolean;
  /** The heap offset at which all of weights.bin goes. */
  readonly weightsAt: number;
  /** The bytes of heap to start with. Unless `grows`, that is all that the model will ever need. */
  readonly heapBytes: number;
  readonly grows: boolean;
  /** Runs once, after the weights have arrived. */
  readonly prepare: WasmStage;
  readonly stages: readonly WasmStage[];
}

/** A dynamic dimension is a string: its name. */
export interface Declaration {
  readonly name: string;
  readonly type: TensorType;
  readonly shape: readonly (number | string)[];
}

/** An input that --state pairs with an output. */
export interface StateLink {
  readonly output: number;
  /** The dims of the zeros that it starts as. A number in brackets is a size of the other inputs. */
  readonly start: readonly Size[];
  /** Back ends take the input and give the output with this axis moved to the front. */
  readonly outerAxis: number;
}

export interface Input extends Declaration {
  /** The shape, with a number in brackets for each dynamic dimension. Equal numbers are one size, whatever the names. */
  readonly sizes: readonly Size[];
  readonly state?: StateLink;
  /** What it is when the caller leaves it out. */
  readonly fallback?: BoundInput;
}

export interface Output extends Declaration {
  readonly labels?: readonly (number | string)[];
  /** Back ends give int32 positions among the labels, and callers get the strings. */
  readonly isText?: boolean;
}

/** An input bound by --constant. Numbers that JSON can't hold are strings; float16 is given by value. */
export interface BoundInput extends Declaration {
  readonly data: readonly (number | string)[];
}

export interface Manifest {
  readonly inputs: readonly Input[];
  /** The model has random operators, so back ends take one more feed: see state/seed.ts. */
  readonly seeded?: boolean;
  readonly outputs: readonly Output[];
  readonly bound: readonly BoundInput[];
  /** Each file that the back ends download. */
  readonly files: Readonly<Record<string, readonly [bytes: number, checksum: number]>>;
  /** With --shard, the files that a file was cut into, in order. Their names hold the plan's id. */
  readonly shards?: Readonly<Record<string, readonly string[]>>;
  /** Set by --backend auto: load() passes over a GPU that is emulated in software. */
  readonly avoidsSoftware?: boolean;
  /** In order of preference. The plans for GPUs are described in gpu/plan.ts. */
  readonly backends: { readonly wasm?: WasmPlan; readonly webgl?: Plan; readonly webgpu?: Plan };
}
