// Steps that differ only in a constant share a kernel, which takes the constant as an argument.

import { tensor } from '../support/tensors.js';

/** One node for each of the numbers, which is its second operand. */
function withEach({ name, op, attributes, xs, result }, type, numbers, more) {
  const each = (make) => numbers.map(make);
  const named = (prefix, make) => Object.fromEntries(each((number, k) => [`${prefix}${k}`, make(number)]));
  const exact = /int64$/.test(type) ? BigInt : Number;
  const resultsWith = (number) => xs.map((x) => result(exact(x), exact(number)));
  return {
    name: `${name} with ${numbers.join(', ')} in ${type}`,
    graph: {
      constants: each((number, k) => ({ name: `c${k}`, type, dims: [], data: [number] })),
      nodes: each((_, k) => ({ op, attributes, inputs: [`x${k}`, `c${k}`], outputs: [`y${k}`] })),
    },
    runs: [
      {
        feeds: named('x', () => tensor([xs.length], xs, type)),
        expected: named('y', (number) => tensor([xs.length], resultsWith(number), type)),
      },
    ],
    ...more,
  };
}

const operation = (description) => (type, numbers, more) => withEach(description, type, numbers, more);
const SIGNED = [-2000, -33, -1, 0, 31, 97, 12345];
const sums = operation({ name: 'sums', op: 'Add', xs: [0, 1, 2, 3, 5], result: (x, y) => x + y });
const quotients = operation({ name: 'quotients', op: 'Div', xs: SIGNED, result: (x, y) => (x - (x % y)) / y });
const remainders = operation({
  name: 'remainders',
  op: 'Mod',
  attributes: { fmod: 1 },
  xs: SIGNED,
  result: (x, y) => x % y,
});
const powers = operation({ name: 'powers', op: 'Pow', xs: [-2, 0.5, 1, 3], result: (x, y) => x ** y });

const BOUNDS = [1, 2, 2 ** 40];
const minimums = {
  name: 'minimums, one with a bound beyond 32 bits',
  graph: {
    constants: BOUNDS.map((bound, k) => ({ name: `c${k}`, type: 'int64', dims: [], data: [bound] })),
    nodes: BOUNDS.map((_, k) => ({ op: 'Min', inputs: ['x', `c${k}`], outputs: [`y${k}`] })),
  },
  runs: [
    {
      feeds: { x: tensor([3], [0, 2, 5], 'int64') },
      expected: {
        y0: tensor([3], [0, 1, 1], 'int64'),
        y1: tensor([3], [0, 2, 2], 'int64'),
        y2: tensor([3], [0, 2, 5], 'int64'),
      },
    },
  ],
};

const refusedOnGpus = (cause) => ({ refusedBy: { webgl: cause, webgpu: cause } });

export default [
  minimums,
  sums('float32', [0.37, -2.5, 1e30, -1e-30, 7]),
  sums('float16', [0.25, -2.5, 1000, 7]),
  sums('float64', [0.1, -2.5, 1e30, 7], refusedOnGpus('float64')),
  sums('int8', [-128, -3, 7, 100]),
  sums('uint8', [3, 130, 250]),
  sums('int16', [-30000, -3, 30000]),
  sums('uint16', [3, 300, 65000]),
  sums('int32', [-(2 ** 31), -3, 2, 2 ** 30]),
  sums('uint32', [3, 2 ** 31, 2 ** 32 - 9]),
  sums('int64', [-(2 ** 30), -3, 2, 2 ** 30]),
  sums('int64', [-(2 ** 40), -3, 2 ** 31, 2 ** 32 + 1, 2 ** 50], refusedOnGpus('32 bits')),
  sums('uint64', [3, 2 ** 31, 2 ** 32 + 1, 2 ** 50], refusedOnGpus('32 bits')),
  quotients('int32', [3, 7, 16, 100, -3, -7, -16]),
  quotients('int64', [3, 7, 16, 100, -3, -7, -16]),
  remainders('int16', [3, 7, 16, -3, -7, -16]),
  remainders('float32', [0.75, 2.5, 7, 24, -3]),
  powers('float32', [1.5, 2.5, -0.25, 4, 6, 10, 5, 7, -3]),
];
