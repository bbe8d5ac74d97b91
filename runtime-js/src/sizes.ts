import { fail } from './errors.ts';
import type { Plan, Port, Size, SizeCode } from './manifest.ts';
import type { ShapeProgram } from './shape-program.ts';
import type { Elements, Value } from './tensor.ts';

const LARGEST = 2 ** 31 - 1;

/** The shape program's registers. */
export class Sizes {
  /** Grows whenever a bound register changes. What was computed at the same version still holds. */
  version = 0;
  readonly #registers: Float64Array;
  readonly #program?: ShapeProgram;

  constructor(plan: Plan) {
    this.#registers = new Float64Array(plan.registers);
    this.#program = FOLDER.shapeProgram?.(plan, this.#registers);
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
  compute(part: SizeCode): void {
    const problem = this.#program?.(part);
    if (problem) fail('BAD_FEED', problem);
  }
}
