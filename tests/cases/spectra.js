import { nodesOf, single } from '../operators/single.js';
import { sizeOf, tensor } from '../support/tensors.js';

/** PyTorch exports atan2 with these nodes. The frame's spectrum is -2, -2 + 2i and -6. */
const phases = {
  name: "an exported atan2 gives pi where an STFT's spectrum is real and negative",
  graph: {
    constants: [
      { name: 'four', ...tensor([], [4], 'int64') },
      { name: 'zero', ...tensor([], [0]) },
      { name: 'pi', ...tensor([], [Math.PI]) },
    ],
    nodes: nodesOf(
      ['STFT', 'x four  four', 'spectrum'],
      ['Split', 'spectrum', 'real imaginary', { axis: 3, num_outputs: 2 }],
      ['Div', 'imaginary real', 'slope'],
      ['Atan', 'slope', 'angle'],
      ['Add', 'angle pi', 'above'],
      ['Sub', 'angle pi', 'below'],
      ['Greater', 'imaginary zero', 'is_above'],
      ['Less', 'real zero', 'is_left'],
      ['Where', 'is_above above below', 'left'],
      ['Where', 'is_left left angle', 'phase'],
    ),
  },
  runs: [
    {
      feeds: { x: tensor([1, 4, 1], [-3, 0, -1, 2]) },
      expected: { phase: tensor([1, 1, 3, 1], [Math.PI, 0.75 * Math.PI, Math.PI]) },
    },
  ],
};

/** The plain sum along an axis of x, whose last axis has a number's parts. */
function transformed({ dims, data }, axis, { inverse = 0, onesided = 0 }) {
  const [length, parts] = [dims[axis], dims.at(-1)];
  const terms = onesided ? (length >> 1) + 1 : length;
  const inner = sizeOf(dims.slice(axis + 1, -1));
  const result = dims.with(axis, terms).with(-1, 2);
  const values = Array.from({ length: sizeOf(result) / 2 }, (_, at) => {
    const [outer, k] = [Math.floor(at / inner / terms), Math.floor(at / inner) % terms];
    const sum = [0, 0];
    for (let n = 0; n < length; n++) {
      const place = ((outer * length + n) * inner + (at % inner)) * parts;
      const [real, imaginary] = [data[place], parts === 2 ? data[place + 1] : 0];
      const angle = ((inverse ? 2 : -2) * Math.PI * k * n) / length;
      sum[0] += real * Math.cos(angle) - imaginary * Math.sin(angle);
      sum[1] += real * Math.sin(angle) + imaginary * Math.cos(angle);
    }
    return sum.map((part) => (inverse ? part / length : part));
  });
  return tensor(result, values.flat());
}

const dft = (name, dims, axis, attributes = {}) => ({
  ...single(name, 'DFT', {
    inputs: { x: dims },
    constants: { axis: tensor([], [axis], 'int64') },
    operands: ['x', '', 'axis'],
    attributes,
    expect: ({ x }) => ({ y: transformed(x, axis, attributes) }),
  }),
  toleranceOfMax: 1e-4,
});

export default [
  phases,
  dft(
    'a DFT of open length: one, a power of two, small factors and primes',
    [[1, 3, 9, 2, 1, 5], [1, 64, 60, 7, 211, 2], 2],
    1,
  ),
  dft('half the DFT of real signals', [[9, 2, 3], [30, 101, 16], 1], 1, { onesided: 1 }),
  dft('an inverse DFT along an outer axis', [2, [12, 37], 5, 2], 1, { inverse: 1 }),
];
