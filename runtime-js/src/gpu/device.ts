// What WebGL and WebGPU each give the runner that they share.

import type { LoadOptions } from '../../types/index.d.ts';
import { fail } from '../errors.ts';
import type { Exchange } from './exchange.ts';
import { type Placed, QUAD_BYTES, type Words, wordsIn } from './layout.ts';
import type { GpuPlan, Step } from './plan.ts';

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

/** A stage's launches. The device keeps their uniforms by this object, for as long as it lives. */
export interface Schedule {
  launches: readonly Launch[];
}

/** Work is done in the order of the calls, but is sure to have started only once read() or settle() is called. */
export interface Device {
  /** Set once it was lost or has reported an error. The runner then releases it, and opens another. */
  readonly broken: boolean;
  /** Its name, if it is emulated in software. */
  readonly emulator?: string;
  readonly native?: GPUDevice;
  readonly exchange: Exchange;

  /** Notes the errors of `work`, for settle(). Those of the calls below that give no promise are made inside one. */
  watch<T>(work: () => T): T;
  /** Rejects if the device was lost, or has reported an error since the last call. */
  settle(): Promise<void>;
  /** Starts all compilations before it waits for one. */
  compile(programs: readonly Program[]): Promise<void>;

  /** How many quads write() takes, and each layer of what read() gives. */
  transferQuads(tensor: Placed): number;
  /** Makes or enlarges the tensors' homes. Only a lasting one keeps its contents. */
  reserve(tensors: readonly Placed[]): void;
  free(tensor: Placed): void;
  write(tensor: Placed, words: Words): void;
  /** `to` has no layers, and takes the rows from its quad `first` on. */
  copy(from: Placed, to: Placed, first: number): void;

  /** Comes after each change of the schedule. */
  prepare(schedule: Schedule): void;
  launch(schedule: Schedule): void;
  /** Launches, and resolves to the milliseconds of each. */
  time(schedule: Schedule): Promise<number[]>;
  /** Waits for all work, settles, and gives the tensors' words, which are valid until the next call. */
  read(tensors: readonly Placed[]): Promise<Words[]>;
  release(): void;
}

/** Rejects if this host can't run the back end. */
export type DeviceOpener = (plan: GpuPlan, options: LoadOptions) => Promise<Device>;

export function deviceLost(api: string, reason?: string): never {
  fail('DEVICE_LOST', `The ${api} was lost${reason ? ` (${reason})` : ''}`);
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

/** Where each tensor's words start in a read-back, and after those, where it ends. */
export function readOffsets(device: Device, tensors: readonly Placed[]): number[] {
  const offsets = [0];
  for (const [i, tensor] of tensors.entries()) {
    offsets.push(offsets[i] + device.transferQuads(tensor) * tensor.layers * QUAD_BYTES);
  }
  return offsets;
}

export const wordsAt = (
  bytes: Uint8Array<ArrayBuffer>,
  offsets: readonly number[],
  tensors: readonly Placed[],
): Words[] =>
  tensors.map((tensor, i) => wordsIn(bytes.buffer, offsets[i], (offsets[i + 1] - offsets[i]) / QUAD_BYTES, tensor));
