import { fail } from './errors.ts';
import type { Instruction, Port, Size, SizeCode } from './manifest.ts';
import type { Elements, Value } from './tensor.ts';

const operations: Record<Instruction[0], (a: number, b: number) => number> = {
  add: (a, b) => a + b,
  mul: (a, b) => a * b,
  div: (a, b) => (b === 0 ? 0 : Math.floor(a / b)),
  min: Math.min,
  max: Math.max,
  broadcast: (a, b) => (a === 1 ? b : a),
  scale: (a, b) => Math.floor(Math.fround(Math.fround(a) * Math.fround(b))),
};

const LARGEST = 2 ** 31 - 1;

/** The shape program's registers. */
export class Sizes {
  /** Grows whenever a bound register changes. What was computed at the same version still holds. */
  version = 0;
  readonly #registers: Float64Array;

  constructor(registers: number) {
    this.#registers = new Float64Array(registers);
  }

  get(size: Size): number {
    return typeof size === 'number' ? size : this.#registers[size[0]];
  }

  dims(port: Port): number[] {
    return port.dims.map((size) => this.get(size));
  }

  #set(register: number, value: number): void {
    if (this.#registers[register] === value) return;
    this.#registers[register] = value;
    this.version++;
  }

  /** Stores the elements of an integer tensor. */
  read(registers: readonly number[], data: Elements): void {
    for (let i = 0; i < registers.length; i++) {
      this.#set(registers[i], Math.max(-LARGEST, Math.min(Number(data[i]), LARGEST)));
    }
  }

  /** Takes from a tensor the sizes that its port leaves open. */
  bind({ binds, dims, values }: Port, value: Value): void {
    if (binds) for (const axis of binds) this.#set((dims[axis] as [number])[0], value.dims[axis]);
    if (values) this.read(values, value.data);
  }

  /** Runs one part of the program, and rejects the run if a guard fails. */
  compute({ code, guards }: SizeCode): void {
    for (const [op, target, a, b] of code) {
      // Adding 0 turns -0, which is no size, into 0.
      this.#registers[target] = operations[op](this.get(a), this.get(b)) + 0;
    }
    for (const [condition, message] of guards) if (!this.get(condition)) fail('BAD_FEED', message);
  }
}
