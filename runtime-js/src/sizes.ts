import { fail } from './errors.ts';
import type { Plan, Port, Size, SizeCode } from './manifest.ts';
import type { Elements, Value } from './tensor.ts';

/** The sizes of the run that is under way. */
export interface Sizes {
  /** Grows whenever a bound size changes. What was computed at the same version still holds. */
  version: number;
  get(size: Size): number;
  dims(port: Port): number[];
  /** Stores the elements of an integer tensor. */
  read(registers: readonly number[], data: Elements): void;
  /** Takes from a tensor the sizes that its port leaves open. */
  bind(port: Port, value: Value): void;
  /** Runs one part of the shape program, and rejects the run if a guard fails. */
  compute(part: SizeCode): void;
}

/** A model whose sizes are all numbers carries no code for others. */
export const createSizes = (plan: Plan): Sizes =>
  FOLDER.OpenSizes
    ? new FOLDER.OpenSizes(plan, fail)
    : {
        version: 0,
        get: (size) => size as number,
        dims: ({ dims }) => dims as number[],
        read() {},
        bind() {},
        compute() {},
      };
