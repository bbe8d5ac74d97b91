import type { fail } from './errors.ts';
import type { Plan, Port, Size, SizeCode } from './manifest.ts';
import { createShapeProgram, type ShapeProgram } from './shape-program.ts';
import type { Sizes } from './sizes.ts';
import type { Elements, Value } from './tensor.ts';

const LARGEST = 2 ** 31 - 1;

/** The shape program's registers. This part is bundled apart from the others, so it is handed their `fail`. */
export class OpenSizes implements Sizes {
  version = 0;
  readonly #registers: Float64Array;
  readonly #program: ShapeProgram;
  readonly #fail: typeof fail;

  constructor(plan: Plan, theirFail: typeof fail) {
    this.#fail = theirFail;
    this.#registers = new Float64Array(plan.registers);
    this.#program = createShapeProgram(plan, this.#registers);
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

  read(registers: readonly number[], data: Elements): void {
    for (let i = 0; i < registers.length; i++) {
      this.#set(registers[i], Math.max(-LARGEST, Math.min(Number(data[i]), LARGEST)));
    }
  }

  bind({ binds, dims, values }: Port, value: Value): void {
    if (binds) for (const axis of binds) this.#set((dims[axis] as [number])[0], value.dims[axis]);
    if (values) this.read(values, value.data);
  }

  compute(part: SizeCode): void {
    const problem = this.#program(part);
    if (problem) this.#fail('BAD_FEED', problem);
  }
}
