import type { Holder } from '../control.ts';
import type { Port } from '../manifest.ts';
import type { Device } from './device.ts';
import type { GpuValue, Resident } from './engine.ts';
import { NO_ELEMENTS, type Placed, place } from './layout.ts';

/** Homes beside the plan's, which have negative numbers, for what If, Loop and states hand on. */
export class SpareHomes implements Holder<GpuValue> {
  readonly #device: Device;
  #count = 0;

  constructor(device: Device) {
    this.#device = device;
  }

  copy(source: GpuValue, earlier?: GpuValue): Resident {
    const from = source.tensor as Placed;
    const copy = this.#reserve({ ...from, lasting: false }, from.dims, earlier);
    this.#device.copy(from, copy.tensor, 0);
    return copy;
  }

  empty({ type, dims }: Port, earlier?: GpuValue): Resident {
    return this.#reserve(
      { name: "a loop's slices", type, lasting: true },
      dims.map(() => 0),
      earlier,
    );
  }

  stack(slice: GpuValue, earlier: GpuValue): Resident {
    const before = earlier.tensor as Placed;
    const stack = this.#reserve(before, [before.dims[0] + 1, ...slice.dims], earlier);
    this.#device.copy(slice.tensor as Placed, stack.tensor, before.quads);
    return stack;
  }

  #reserve(
    { name, type, lasting }: Pick<Placed, 'name' | 'type' | 'lasting'>,
    dims: readonly number[],
    earlier?: GpuValue,
  ): Resident {
    const tensor = place({ name, type, lasting, home: earlier?.tensor?.home ?? -++this.#count }, dims);
    this.#device.reserve([tensor]);
    return { tensor, dims, data: NO_ELEMENTS };
  }
}
