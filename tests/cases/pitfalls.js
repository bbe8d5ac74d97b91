// Faults that other engines have had. The values are worked out from the specification.

import { counting, example, floats, known, list, longs, of } from '../operators/example.js';

const row = (values) => floats([[values]]);
const OLD = { opset: 11 };

/** With these weights every gate is open and the cell adds up its inputs, so h is a running sum. */
const summingLstm = [
  counting(3, 2, 1),
  known(floats([0, 0, 0, 1, 0, 0, 0, 1], [2, 4, 1])),
  known(floats(Array(8).fill(0), [2, 4, 1])),
  known(floats(Array(2).fill([50, 50, 50, 0, 0, 0, 0, 0]))),
  of('int32', [3, 2]),
];

export default [
  example(
    'with ceil_mode drops a window that starts in the padding',
    'AveragePool',
    { kernel_shape: [2], strides: [2], pads: [1, 1], ceil_mode: 1 },
    [counting(1, 1, 5)],
    row([1, 2.5, 4.5]),
  ),
  example(
    'with ceil_mode counts the padding, but not the overhang',
    'AveragePool',
    { kernel_shape: [3], strides: [2], pads: [1, 1], ceil_mode: 1, count_include_pad: 1 },
    [counting(1, 1, 4)],
    row([1, 3, 2]),
  ),
  example(
    'with ceil_mode drops a window that starts in the padding',
    'MaxPool',
    { kernel_shape: [1], strides: [2], ceil_mode: 1 },
    [counting(1, 1, 4)],
    row([1, 3]),
  ),
  example(
    'pads the end with SAME_UPPER and a stride',
    'Conv',
    { auto_pad: 'SAME_UPPER', strides: [2] },
    [counting(1, 1, 4), known(row([1, 10, 100]))],
    row([321, 43]),
  ),
  example(
    'pads the start with SAME_LOWER and a stride',
    'Conv',
    { auto_pad: 'SAME_LOWER', strides: [2] },
    [counting(1, 1, 4), known(row([1, 10, 100]))],
    row([210, 432]),
  ),
  example(
    'gives each channel its own filters with a channel multiplier',
    'Conv',
    { group: 2 },
    [floats([[[1], [10]]]), known(counting(4, 1, 1))],
    floats([[[1], [2], [30], [40]]]),
  ),
  example(
    'fills output_padding with real products, then with the bias',
    'ConvTranspose',
    { strides: [3], pads: [1, 1], output_padding: [2] },
    [counting(1, 1, 2), known(row([1, 10, 100])), known(floats([0.5]))],
    row([10.5, 100.5, 2.5, 20.5, 200.5, 0.5]),
  ),
  example(
    'crops the end with SAME_UPPER',
    'ConvTranspose',
    { auto_pad: 'SAME_UPPER', strides: [2] },
    [counting(1, 1, 2), known(row([1, 10, 100]))],
    row([1, 10, 102, 20]),
  ),
  example(
    'crops the start with SAME_LOWER',
    'ConvTranspose',
    { auto_pad: 'SAME_LOWER', strides: [2] },
    [counting(1, 1, 2), known(row([1, 10, 100]))],
    row([10, 102, 20, 200]),
  ),
  example(
    'runs backward from the end of each sequence, and gives zeros past it',
    'LSTM',
    { hidden_size: 1, direction: 'bidirectional', activations: ['Sigmoid', 'Relu', 'Relu', 'Sigmoid', 'Relu', 'Relu'] },
    summingLstm,
    [
      floats(
        [
          [
            [1, 2],
            [9, 6],
          ],
          [
            [4, 6],
            [8, 4],
          ],
          [
            [9, 0],
            [5, 0],
          ],
        ],
        [3, 2, 2, 1],
      ),
      floats([9, 6, 9, 6], [2, 2, 1]),
    ],
  ),
  {
    name: "a Pad's zeros take part in the MaxPool after it",
    graph: {
      constants: [{ name: 'pads', ...longs([0, 0, 1, 0, 0, 1]) }],
      nodes: [
        { op: 'Pad', inputs: ['x', 'pads'], outputs: ['padded'] },
        { op: 'MaxPool', inputs: ['padded'], outputs: ['y'], attributes: { kernel_shape: [2] } },
      ],
    },
    runs: [{ feeds: { x: row([-3, -2, -1]) }, expected: { y: row([0, -2, -1, 0]) } }],
  },
  example(
    'of a negative base has a result for whole exponents only',
    'Pow',
    {},
    [floats([-2, -2, -2, -2, 0]), floats([3, 4, -1, 0.5, 0])],
    floats([-8, 16, -0.5, 'NaN', 1]),
  ),
  example(
    'of a negative base and a constant exponent',
    'Pow',
    {},
    [floats([-2, 3]), known(floats(5))],
    floats([-32, 243]),
  ),
  example(
    'of integers is exact for whole exponents in floats',
    'Pow',
    {},
    [of('int32', [7, -3, 5]), known(floats([11, 3, 0]))],
    of('int32', [1977326743, -27, 1]),
  ),
  example(
    'takes empty tensors for roi and scales',
    'Resize',
    { mode: 'linear' },
    [row([0, 4]), known(floats([])), known(floats([])), list(1, 1, 4)],
    row([0, 1, 3, 4]),
    OLD,
  ),
  example(
    'rounds down exactly where float32 falls short of a whole position',
    'Resize',
    { coordinate_transformation_mode: 'asymmetric', nearest_mode: 'floor' },
    [counting(26), null, null, list(22)],
    floats(Array.from({ length: 22 }, (_, k) => Math.floor((k * 26) / 22) + 1)),
  ),
  example('decides ties downward', 'Resize', {}, [counting(6), null, null, list(3)], floats([1, 3, 5])),
  example(
    'decides ties upward',
    'Resize',
    { nearest_mode: 'round_prefer_ceil' },
    [counting(6), null, null, list(3)],
    floats([2, 4, 6]),
  ),
  example('to nothing', 'Slice', {}, [counting(2, 3), list(2), list(1), list(1)], floats([], [2, 0])),
  example('from beyond the end', 'Slice', {}, [counting(2, 3), list(7), list(9)], floats([], [0, 3])),
  example(
    'before opset 13 spans all later axes',
    'Softmax',
    { axis: 1 },
    [floats([0, 0, Math.log(2), Math.log(4)], [1, 2, 2])],
    floats([0.125, 0.125, 0.25, 0.5], [1, 2, 2]),
    OLD,
  ),
  example('of large values does not overflow', 'Softmax', {}, [floats([1000, 1000, -1000])], floats([0.5, 0.5, 0])),
  {
    name: 'Softmax over one element leaves alone what lies after its rows',
    graph: {
      nodes: [
        { op: 'Softmax', inputs: ['x'], outputs: ['y'] },
        { op: 'Concat', inputs: ['x', 'after'], outputs: ['both'], attributes: { axis: 0 } },
      ],
    },
    runs: [
      {
        feeds: { x: floats([[7]]), after: floats(['NaN', 'NaN', 'NaN'], [3, 1]) },
        expected: { y: floats([[1]]), both: floats([7, 'NaN', 'NaN', 'NaN'], [4, 1]) },
      },
    ],
  },
  example(
    'with Softplus does not overflow',
    'LSTM',
    { hidden_size: 1, activations: ['Sigmoid', 'Softplus', 'Softplus'] },
    [floats([[[200]]]), known(floats([1, 1, 1, 1], [1, 4, 1])), known(floats([0, 0, 0, 0], [1, 4, 1]))],
    floats([200], [1, 1, 1, 1]),
  ),
  example(
    'of integers truncates once, at the end',
    'ReduceLogSumExp',
    { keepdims: 0 },
    [of('int32', [-3, -4, -9, 5, 4, 4, 5, 5, 4], [3, 3]), list(1)],
    of('int32', [-2, 5, 5]),
    { refusedBy: { webgl: 'float64', webgpu: 'float64' } },
  ),
  example(
    'fills a short one-sided spectrum with zeros, so its last bin counts twice',
    'DFT',
    { inverse: 1, onesided: 1 },
    [floats([4, 0, 2, 0], [1, 2, 2]), known(longs(4))],
    floats([2, 1, 0, 1], [1, 4, 1]),
  ),
  example('saturates', 'Tanh', {}, [floats([-1e30, -100, 100, 1e30])], floats([-1, -1, 1, 1])),
  example('saturates', 'Sigmoid', {}, [floats([-1e30, -200, 200, 1e30])], floats([0, 0, 1, 1])),
  example('of a large value does not overflow', 'Softplus', {}, [floats([-200, 200])], floats([0, 200])),
  example('takes ties to even', 'Round', {}, [floats([0.5, 1.5, 2.5, -1.5])], floats([0, 2, 2, -2])),
];
