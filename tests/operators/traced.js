// Cases of several nodes. Each operation adds its node to the graph, and computes its result with plain loops.

import { seeded, sizeOf, tensor } from '../support/tensors.js';
import * as plain from './reference.js';

const { at, sum, tabulate } = plain;

const ELEMENTWISE = {
  Abs: Math.abs,
  Add: (x, y) => x + y,
  Div: (x, y) => x / y,
  Less: (x, y) => x < y,
  Max: Math.max,
  Mod: (x, y) => ((x % y) + y) % y,
  Mul: (x, y) => x * y,
  Neg: (x) => 0 - x,
  Relu: (x) => Math.max(x, 0),
  Sigmoid: plain.sigmoid,
  Sqrt: Math.sqrt,
  Sub: (x, y) => x - y,
  Tanh: Math.tanh,
  Where: (condition, x, y) => (condition ? x : y),
};

function broadcast(a, b) {
  return a.length < b.length
    ? broadcast(b, a)
    : a.map((size, k) => (size === 1 ? (b[k - a.length + b.length] ?? 1) : size));
}

const broadcastAt = (x, index) =>
  at(
    x,
    x.dims.map((size, axis) => (size === 1 ? 0 : index.at(axis - x.dims.length))),
  );

function product(a, b, type) {
  const [depth, columns] = b.dims.slice(-2);
  const data = new Float64Array(sizeOf(a.dims.with(-1, columns))).map((_, position) => {
    const row = Math.floor(position / columns);
    const matrix = b.dims.length > 2 ? Math.floor(row / a.dims.at(-2)) : 0;
    let total = 0;
    for (let k = 0; k < depth; ++k) {
      total += a.data[row * depth + k] * b.data[(matrix * depth + k) * columns + (position % columns)];
    }
    return total;
  });
  return tensor(a.dims.with(-1, columns), data, type);
}

const shifted = (x, zero) => ({ dims: x.dims, data: Float32Array.from(x.data, (value) => value - zero) });

class Network {
  constants = [];
  nodes = [];
  random = seeded(5);

  constant(value) {
    this.constants.push({ ...value, name: `c${this.constants.length}` });
    return this.constants.at(-1);
  }

  scalar = (number, type) => this.constant(tensor([], [number], type));
  integers = (numbers) => this.constant(tensor([numbers.length], numbers, 'int64'));
  weights = (dims, terms = 1) => this.constant(this.random(dims, -1 / Math.sqrt(terms), 1 / Math.sqrt(terms)));

  node(op, operands, result, attributes) {
    const name = `v${this.nodes.length}`;
    this.nodes.push({ op, name, inputs: operands.map((operand) => operand.name), outputs: [name], attributes });
    return { ...result, name };
  }

  each(op, ...operands) {
    const dims = operands.map((operand) => operand.dims).reduce(broadcast);
    const element = (index) => ELEMENTWISE[op](...operands.map((operand) => broadcastAt(operand, index)));
    return this.node(op, operands, tabulate(dims, element, op === 'Less' ? 'bool' : operands.at(-1).type));
  }

  conv(x, filters, kernel, attributes = {}) {
    const depth = x.dims[1] / (attributes.group ?? 1);
    const operands = [x, this.weights([filters, depth, ...kernel], depth * sizeOf(kernel)), this.weights([filters])];
    return this.node('Conv', operands, plain.conv(...operands, attributes), attributes);
  }

  convInteger(x, filters, kernel, attributes = {}) {
    const w = this.constant(this.random([filters, x.dims[1] / (attributes.group ?? 1), ...kernel], 0, 256, 'uint8'));
    const { dims, data } = plain.conv(shifted(x, 131), shifted(w, 120), undefined, attributes);
    const zeros = [131, 120].map((zero) => this.scalar(zero, 'uint8'));
    return this.node('ConvInteger', [x, w, ...zeros], tensor(dims, data, 'int32'), attributes);
  }

  maxPool = (x, attributes) => this.node('MaxPool', [x], plain.maxPool(x, attributes)[0], attributes);
  matMul = (a, b) => this.node('MatMul', [a, b], product(a, b, a.type));

  linear(x, columns) {
    const y = this.matMul(x, this.weights([x.dims.at(-1), columns], x.dims.at(-1)));
    return this.each('Add', y, this.weights([columns]));
  }

  matMulInteger(x, w) {
    return this.node('MatMulInteger', [x, w, this.scalar(131, 'uint8')], product(shifted(x, 131), w, 'int32'));
  }

  transpose(x, perm) {
    const source = (index) => x.dims.map((_, axis) => index[perm.indexOf(axis)]);
    const dims = perm.map((axis) => x.dims[axis]);
    return this.node(
      'Transpose',
      [x],
      tabulate(dims, (index) => at(x, source(index)), x.type),
      { perm },
    );
  }

  /** A 0 keeps that axis's size. */
  reshape(x, sizes) {
    const dims = sizes.map((size, axis) => size || x.dims[axis]);
    return this.node('Reshape', [x, this.integers(sizes)], { ...x, dims });
  }

  concat = (parts, axis) => this.node('Concat', parts, plain.concat(parts, axis), { axis });

  lowerTriangle(x) {
    const element = (index) => (index.at(-1) <= index.at(-2) ? at(x, index) : 0);
    return this.node('Trilu', [x], tabulate(x.dims, element, x.type), { upper: 0 });
  }

  /** The number of elements, as a float. */
  count(x) {
    const size = this.node('Size', [x], {});
    return this.node('Cast', [size], tensor([], [x.data.length]), { to: 1 });
  }

  gatherElements(x, positions, axis) {
    const element = (index) => at(x, index.with(axis, at(positions, index)));
    return this.node('GatherElements', [x, positions], tabulate(positions.dims, element, x.type), { axis });
  }

  reduce(op, x, axis) {
    const divisor = op === 'ReduceMean' ? x.dims.at(axis) : 1;
    const element = (index) => sum([x.dims.at(axis)], ([k]) => at(x, index.with(axis, k))) / divisor;
    return this.node(op, [x, this.integers([axis])], tabulate(x.dims.with(axis, 1), element, x.type));
  }

  softmax(x) {
    const length = x.dims.at(-1);
    const data = Array.from({ length: x.data.length / length }).flatMap((_, row) => {
      const line = Array.from(x.data.subarray(row * length, (row + 1) * length));
      const peak = Math.max(...line);
      const powers = line.map((value) => Math.exp(value - peak));
      const total = powers.reduce((a, b) => a + b);
      return powers.map((power) => power / total);
    });
    return this.node('Softmax', [x], tensor(x.dims, data));
  }
}

/**
 * `inputs` are dims by name, or `{ dims, type, low, high }`; as in single(), an axis given as a list is dynamic.
 * `build(network, inputs)` returns the outputs. `kernels` is as in tests/cases/README.md.
 */
export function traced(name, kernels, inputs, build) {
  const declared = Object.entries(inputs).map(([input, how]) => ({ name: input, ...(how.dims ? how : { dims: how }) }));
  const count = Math.max(...declared.flatMap(({ dims }) => dims.map((size) => size.length ?? 1)));
  const random = seeded(4);
  let graph;
  const runs = Array.from({ length: count }, (_, run) => {
    const feed = ({ dims, low, high, type }) =>
      random(
        dims.map((size) => size[run] ?? size),
        low,
        high,
        type,
      );
    const values = declared.map((input) => ({ ...feed(input), name: input.name }));
    const byName = (list) => Object.fromEntries(list.map((value) => [value.name, value]));
    const network = new Network();
    const expected = byName([build(network, byName(values))].flat());
    graph = { constants: network.constants, nodes: network.nodes };
    return { feeds: byName(values), expected };
  });
  const symbolic = (size) => (Array.isArray(size) ? `n${size.join('_')}` : size);
  graph.inputs = declared.map(({ name, type = 'float32', dims }) => ({ name, type, dims: dims.map(symbolic) }));
  return { name, kernels, graph, runs };
}
