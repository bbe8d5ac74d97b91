import type { Feed, Feeds, Results, Tensor } from '../types/index.d.ts';
import { fail, quote, shapeText } from './errors.ts';
import type { Declaration, Manifest } from './manifest.ts';
import { arrayOf, copyElements, type Elements, holds, sameDims, type Value } from './tensor.ts';

function write(target: Elements, { type }: Declaration, { data }: Value): Elements {
  if (type === 'float16') for (let i = 0; i < data.length; i++) target[i] = FOLDER.half.toHalf(data[i] as number);
  else copyElements(target, data);
  return target;
}

/** A tensor that belongs to the caller. */
export function copyOut(output: Declaration, value: Value): Tensor {
  if ((WITH_WEBGL || WITH_WEBGPU) && value.onGpu) return value.onGpu as Tensor;
  const data = write(new arrayOf[output.type](value.data.length), output, value);
  return { type: output.type, data, dims: value.dims.slice() };
}

function checkTarget(target: Feed, { name, type }: Declaration, { data, dims }: Value): void {
  const fits =
    holds(target?.data, type) &&
    target.data.length === data.length &&
    (target.type ?? type) === type &&
    (!target.dims || sameDims(target.dims, dims) || (dims.length === 0 && target.dims.length === 1));
  if (!fits) fail('BAD_OPTION', `into[${quote(name)}] must be ${type} ${shapeText(dims)}, in a ${arrayOf[type].name}`);
}

/** Gives an output's value, by its position. */
export type Outputs = (position: number) => Value;

export interface ResultWriter {
  /** The positions of the named outputs. */
  select(names: readonly string[]): number[];
  /** Copies out the outputs at these positions. */
  some(valueAt: Outputs, positions: readonly number[]): Results;
  /** Copies out every output but the states, and any that `into` has, using its tensors. */
  all(valueAt: Outputs, into?: Feeds): Results;
}

export function resultWriter({ inputs, outputs }: Manifest): ResultWriter {
  const isState = outputs.map((_, position) => inputs.some(({ state }) => state?.output === position));
  const positions = new Map(outputs.map(({ name }, position) => [name, position]));
  const positionOf = (name: string): number =>
    positions.get(name) ??
    fail('BAD_OPTION', `There is no output ${quote(name)}. The outputs are ${quote([...positions.keys()])}`);
  // A copy of this has every name as an own property, so that assigning to "__proto__" is an assignment like any other.
  const blank = Object.fromEntries(
    outputs.flatMap(({ name }, i) => (isState[i] ? [] : [[name, null as unknown as Tensor]])),
  );

  return {
    select(names) {
      if (!Array.isArray(names) || !names.length)
        fail('BAD_OPTION', 'outputNames must be an array of one or more names');
      return names.map(positionOf);
    },
    some: (valueAt, wanted) =>
      Object.fromEntries(wanted.map((i) => [outputs[i].name, copyOut(outputs[i], valueAt(i))])),
    all(valueAt, into) {
      // Everything is checked first, so that a refusal leaves a state that is fed back in as it was.
      for (const name in into) {
        const position = positionOf(name);
        checkTarget(into[name], outputs[position], valueAt(position));
      }
      const results = { ...blank };
      for (let i = 0; i < outputs.length; i++) {
        const output = outputs[i];
        const { name, type } = output;
        if (into && Object.hasOwn(into, name)) {
          const target = into[name] as Tensor;
          const data = write(target.data, output, valueAt(i));
          results[name] = target.type && target.dims ? target : { type, data, dims: valueAt(i).dims.slice() };
        } else if (!isState[i]) {
          results[name] = copyOut(output, valueAt(i));
        }
      }
      return results;
    },
  };
}
