import { tensor } from '../support/tensors.js';

const pairs = (list) => list.flatMap((a) => list.map((b) => [a, b]));

/** One node over lists of operands, with `expect` applied to each. */
function pointwise(op, type, operands, expect, { attributes, result = type, name = `${op} of ${type}` } = {}) {
  const feeds = Object.fromEntries(
    operands[0].map((_, k) => [
      `x${k}`,
      tensor(
        [operands.length],
        operands.map((row) => row[k]),
        type,
      ),
    ]),
  );
  const values = operands.map((_, at) => expect(...Object.values(feeds).map(({ data }) => data[at])));
  return {
    name,
    graph: { nodes: [{ op, attributes, inputs: Object.keys(feeds), outputs: ['y'] }] },
    runs: [{ feeds, expected: { y: tensor([values.length], values, result) } }],
  };
}

const signed = (sizes) => [Number.NaN, 0, ...sizes, ...sizes.map((size) => -size)];
const REALS = signed([
  1e-20,
  1e-4,
  0.1,
  0.13,
  0.5,
  0.99,
  1,
  1.001,
  1.5,
  2.5,
  7,
  50,
  88.5,
  89.2,
  120,
  12345.678,
  3e9,
  1e30,
  3e38,
  Infinity,
]);
const FEW_REALS = signed([0.3, 1, 2, 3, 2.5, 65, 1e10, Infinity]);

const roundToEven = (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));
const power = (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y);
const saturated = (low, high) => (x) => Math.min(Math.max(Math.trunc(x), low), high) || 0;
const FUNCTIONS = [
  'Sqrt',
  'Exp',
  'Log',
  'Sin',
  'Cos',
  'Tan',
  'Asin',
  'Acos',
  'Atan',
  'Sinh',
  'Cosh',
  'Tanh',
  'Asinh',
  'Acosh',
  'Atanh',
];
const reals = REALS.map((x) => [x]);

const floatCases = [
  ...FUNCTIONS.map((op) => pointwise(op, 'float32', reals, Math[op.toLowerCase()])),
  pointwise('Round', 'float32', reals, roundToEven),
  pointwise('Relu', 'float32', reals, (x) => Math.max(x, 0)),
  pointwise('Sigmoid', 'float32', reals, (x) => 1 / (1 + Math.exp(-x))),
  pointwise('IsNaN', 'float32', reals, Number.isNaN, { result: 'bool' }),
  pointwise('Pow', 'float32', pairs(FEW_REALS), power),
  pointwise('Min', 'float32', pairs(FEW_REALS), Math.min),
  pointwise('Div', 'float32', pairs(FEW_REALS), (a, b) => a / b),
  pointwise('LessOrEqual', 'float32', pairs(FEW_REALS), (a, b) => a <= b, { result: 'bool' }),
  pointwise('Mod', 'float32', pairs([...FEW_REALS, 1e-30, 3e38]), (a, b) => a % b, { attributes: { fmod: 1 } }),
  ...[
    ['int32', 6, saturated(-(2 ** 31), 2 ** 31 - 1)],
    ['uint32', 12, saturated(0, 2 ** 32 - 1)],
    ['bool', 9, (x) => x !== 0],
    ['float16', 10, Math.f16round],
  ].map(([result, to, expect]) =>
    pointwise('Cast', 'float32', reals, expect, { attributes: { to }, result, name: `Cast to ${result}` }),
  ),
];

function integerCases(type, bits) {
  const isSigned = type.startsWith('int');
  const wrap = (x) => (isSigned ? BigInt.asIntN(bits, x) : BigInt.asUintN(bits, x));
  const top = 1n << BigInt(bits - 1);
  const operands = pairs([1n, 2n, 7n, top - 1n, top, -7n, -1n].map(wrap));
  const exact = (op, expect, options, rows = operands) =>
    pointwise(op, type, rows, (a, b) => wrap(expect(BigInt(a), BigInt(b))), options);
  const shifts = operands.map(([a], at) => [a, at % (bits + 3)]);
  return [
    exact('Sub', (a, b) => a - b),
    exact('Mul', (a, b) => a * b),
    exact('Div', (a, b) => a / b),
    exact('Max', (a, b) => BigInt(Math.max(Number(a), Number(b)))),
    exact('Mod', (a, b) => ((a % b) + b) % b),
    ...(isSigned ? [] : [exact('BitShift', (a, b) => a << b, { attributes: { direction: 'LEFT' } }, shifts)]),
  ];
}

const longs = (...values) => tensor([values.length], values, 'int64');
const TOO_WIDE = "doesn't fit the 32 bits";

const wideIntegers = {
  name: 'int64 is exact up to 32 bits, and rejected beyond',
  graph: {
    nodes: [
      { op: 'Mul', inputs: ['a', 'b'], outputs: ['product'] },
      { op: 'Greater', inputs: ['product', 'a'], outputs: ['grew'] },
      { op: 'ReduceSum', inputs: ['c'], outputs: ['sum'] },
      { op: 'Cast', inputs: ['x'], outputs: ['whole'], attributes: { to: 7 } },
    ],
  },
  runs: [
    { expected: { grew: tensor([2], [0, 1], 'bool'), sum: longs(2 ** 31 - 1), whole: longs(-(2 ** 31)) } },
    { feeds: { a: longs(2 ** 31, 0) }, rejects: "'a' has 2147483648 at index 0" },
    { feeds: { a: longs(0, 65536), b: longs(0, 65536) }, rejects: TOO_WIDE },
    { feeds: { c: longs(2 ** 31 - 1, 1) }, rejects: TOO_WIDE },
    { feeds: { x: tensor([1], [2 ** 31]) }, rejects: TOO_WIDE },
  ].map((run) => ({
    ...run,
    feeds: {
      a: longs(65536, 46340),
      b: longs(-32768, 46341),
      c: longs(2 ** 31 - 2, 1),
      x: tensor([1], [-(2 ** 31)]),
      ...run.feeds,
    },
  })),
};

const negativeQuotient = {
  name: 'a negative int64 quotient stays negative as a float',
  graph: {
    nodes: [
      { op: 'Div', inputs: ['a', 'b'], outputs: ['quotient'] },
      { op: 'Cast', inputs: ['quotient'], outputs: ['y'], attributes: { to: 1 } },
      { op: 'Mod', inputs: ['a', 'b'], outputs: ['rest'] },
    ],
  },
  runs: [{ feeds: { a: longs(-7, 7), b: longs(2, -3) }, expected: { y: tensor([2], [-3, -2]), rest: longs(1, -2) } }],
};

const wideConstant = {
  name: 'an int64 constant beyond 32 bits is refused',
  graph: {
    constants: [{ name: 'large', ...longs(2 ** 40) }],
    nodes: [{ op: 'Add', name: 'offset', inputs: ['a', 'large'], outputs: ['y'] }],
  },
  runs: [{ feeds: { a: longs(1) }, expected: { y: longs(2 ** 40 + 1) } }],
  refusedBy: { webgl: /offset.* 32 bits/, webgpu: /offset.* 32 bits/ },
};

const LOWEST = -(2 - 2 ** -23) * 2 ** 127;
const attentionMask = {
  name: 'the lowest float stays finite as a constant',
  graph: {
    constants: [{ name: 'lowest', ...tensor([], [LOWEST]) }],
    nodes: [{ op: 'Mul', inputs: ['masked', 'lowest'], outputs: ['y'] }],
  },
  runs: [{ feeds: { masked: tensor([3], [0, 1, -1]) }, expected: { y: tensor([3], [0, LOWEST, -LOWEST]) } }],
};

export default [
  ...floatCases,
  attentionMask,
  ...[8, 16, 32].flatMap((bits) => [...integerCases(`int${bits}`, bits), ...integerCases(`uint${bits}`, bits)]),
  negativeQuotient,
  wideIntegers,
  wideConstant,
];
