// What WebGL and WebGPU each give the runner that they share.

import { fail } from '../errors.ts';
import type { Placed, Words } from './layout.ts';
import type { Step } from './plan.ts';

export interface Program {
  readonly source: string;
  /** How many tensors it binds. */
  readonly reads: number;
  readonly writes: number;
}

/** A step at the current sizes. */
export interface Launch {
  readonly step: Step;
  readonly reads: readonly Placed[];
  readonly writes: readonly Placed[];
  readonly words: readonly number[];
  readonly first: number;
  readonly count: number;
}

/** A tensor to read back, and the byte offset that it goes to. */
export interface Readback {
  readonly tensor: Placed;
  readonly offset: number;
}

/** Everything that one run does on the device. */
export interface Schedule {
  readonly launches: readonly Launch[];
  readonly readbacks: readonly Readback[];
  /** Takes what is read back. */
  readonly results: Uint8Array<ArrayBuffer>;
}

export interface Device {
  /** Set once it was lost or has reported an error. The runner then releases it, and opens another. */
  readonly broken: boolean;
  /** Settles like `work`, unless the device is lost or reports an error meanwhile. Calls below are made inside one. */
  watch(work: () => Promise<void>): Promise<void>;
  /** Starts all compilations before it waits for one. */
  compile(programs: readonly Program[]): Promise<void>;
  /** How many quads write() takes, and each layer of a readback gives. */
  transferQuads(tensor: Placed): number;
  /** Makes or enlarges the tensors' homes, which may lose their contents. */
  reserve(tensors: readonly Placed[]): void;
  free(tensor: Placed): void;
  write(tensor: Placed, words: Words): void;
  /** Makes whatever execute() needs. Homes don't change until the next call. */
  prepare(schedule: Schedule): void;
  /** Runs the schedule. If `milliseconds` is given, it takes the time of each launch. */
  execute(schedule: Schedule, milliseconds?: number[]): Promise<void>;
  release(): void;
}

export function deviceLost(api: string, reason?: string): never {
  fail('DEVICE_LOST', `The ${api} was lost${reason ? ` (${reason})` : ''}. The next run will try a new one`);
}

/** Lays out uniform blocks in one buffer, `stride` bytes apart. */
export function uniformBlocks(
  blocks: readonly (readonly number[])[],
  alignment: number,
): { words: Int32Array<ArrayBuffer>; stride: number } {
  const longest = blocks.reduce((length, block) => Math.max(length, block.length), 1);
  const stride = Math.ceil((longest * 4) / alignment) * alignment;
  const words = new Int32Array((blocks.length * stride) / 4);
  for (let i = 0; i < blocks.length; i++) words.set(blocks[i], (i * stride) / 4);
  return { words, stride };
}
