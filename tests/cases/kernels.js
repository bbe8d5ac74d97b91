// Single layers that are large enough to reach each tuned WebAssembly kernel, its edges, and its split among threads.

import { traced } from '../operators/traced.js';

const same = { pads: [1, 1, 1, 1] };
const bytes = (dims) => ({ dims, type: 'uint8', low: 0, high: 256 });

const conv = (name, kernel, x, ...layer) => traced(name, [kernel], { x }, (n, inputs) => n.conv(inputs.x, ...layer));
const convInteger = (name, kernel, dims, ...layer) =>
  traced(name, [kernel], { x: bytes(dims) }, (n, { x }) => n.convInteger(x, ...layer));
const linear = (name, x, columns) => traced(name, ['gemm'], { x }, (n, inputs) => n.linear(inputs.x, columns));
const product = (name, a, b) => traced(name, ['gemm'], { a, b }, (n, inputs) => n.matMul(inputs.a, inputs.b));
const integerProduct = (name, a, b) =>
  traced(name, ['gemm'], { a: bytes(a), b: bytes(b) }, (n, inputs) => n.matMulInteger(inputs.a, inputs.b));

function attention(name, [heads, queries, keys, depth, columns], mask, score) {
  const inputs = { q: [heads, queries, depth], k: [heads, depth, keys], v: [heads, keys, columns], mask };
  return traced(name, ['attention'], inputs, (n, { q, k, v, mask }) =>
    n.matMul(n.softmax(score(n, n.matMul(q, k), mask)), v),
  );
}
const added = (n, scores, mask) => n.each('Add', n.each('Mul', scores, n.scalar(0.5)), mask);
const keptFrom = (first) => (n, scores) => {
  const data = Uint8Array.from({ length: scores.dims.at(-1) }, (_, key) => key >= first);
  return n.each('Where', n.constant({ type: 'bool', dims: [data.length], data }), scores, n.scalar(-Infinity));
};
const chosen = (n, scores, mask) => n.each('Where', n.each('Less', mask, n.scalar(0.5)), scores, n.scalar(-1e9));

/** The transformed weights' second axis is the height of a patch, or in 1-D its length. */
const winograd = (height) => String.raw`winograd_[0-9a-f]+ \S+ \[\d+,${height},`;

// biome-ignore format: one case a line
export default [
  conv('Winograd 4x4, ragged squares and odd filters', winograd(6), [1, 20, 27, 30], 19, [3, 3], same),
  conv('Winograd 4x4, a batch with uneven padding', winograd(6), [3, 16, 17, 19], 21, [3, 3], { pads: [0, 2, 1, 0] }),
  conv('Winograd 4x4, any batch, height and width', winograd(6), [[1, 2, 1, 0], 12, [1, 9, 35, 4], [2, 14, 33, 4]], 18, [3, 3], same),
  conv('Winograd 2x2, a small image with many channels', winograd(4), [1, 96, 5, 7], 75, [3, 3], same),
  conv('Winograd 2x2, a batch without padding', winograd(4), [3, 128, 4, 8], 67, [3, 3]),
  conv('Winograd of 5x5', winograd(8), [1, 16, 21, 23], 17, [5, 5], { pads: [2, 2, 2, 2] }),
  conv('Winograd of 7x1', winograd(8), [1, 32, 25, 13], 31, [7, 1], { pads: [3, 0, 3, 0] }),
  conv('Winograd of 2x4', winograd(4), [2, 16, 21, 22], 19, [2, 4], { pads: [1, 0, 0, 3] }),
  conv('Winograd in 1-D', winograd(6), [1, 48, 203], 45, [3], { pads: [2, 0] }),
  conv('direct, on the phases of a dilated signal of any length', 'conv_direct', [[1, 2, 1, 1], 32, [101, 47, 1, 4]], 33, [5], { dilations: [3], pads: [6, 6] }),
  conv('Winograd on phases, with causal padding', winograd(6), [2, 36, 403], 32, [3], { dilations: [5], pads: [10, 0] }),
  conv('direct, 5x5', 'conv_direct', [2, 7, 13, 43], 19, [5, 5], { pads: [2, 1, 2, 3] }),
  conv('direct, rows longer than a block', 'conv_direct', [1, 5, 3, 331], 9, [2, 3], { dilations: [2, 1], ...same }),
  conv('direct, several blocks of filters', 'conv_direct', [1, 130, 2, 40], 77, [2, 5], { pads: [0, 2, 1, 2] }),
  conv('direct, a first layer of 7x7', 'conv_direct', [1, 3, 45, 83], 17, [7, 7], { strides: [2, 2], pads: [3, 3, 3, 3] }),
  conv('direct, a first layer of any size', 'conv_direct', [1, 1, [3, 40, 1], [50, 7, 1]], 10, [3, 3], same),
  conv('direct, one filter', 'conv_direct', [1, 12, 19, 45], 1, [3, 3], same),
  conv('direct, three filters', 'conv_direct', [1, 8, 17, 44], 3, [5, 5], { pads: [2, 2, 2, 2] }),
  conv('gathered, a narrow image and several blocks of filters', 'conv_gather', [2, 141, 6, 5], 91, [3, 3], { strides: [2, 2], ...same }),
  conv('gathered, dilated', 'conv_gather', [1, 9, 21, 23], 13, [3, 3], { dilations: [2, 3], pads: [2, 3, 1, 0] }),
  conv('gathered, groups of two filters', 'conv_gather', [1, 12, [9, 20], [21, 2]], 6, [3, 3], { group: 3, ...same }),
  conv('gathered, 3-D', 'conv_gather', [1, 5, 7, 9, 11], 11, [3, 2, 3], { pads: [1, 0, 1, 1, 1, 1] }),
  conv('depthwise, rows longer than a block', 'depthwise', [1, 6, 4, 301], 6, [3, 3], { group: 6, ...same }),
  conv('depthwise 5x5', 'depthwise', [2, 18, 17, 37], 18, [5, 5], { group: 18, pads: [2, 2, 2, 2] }),
  conv('depthwise 5x5, strided, any size', 'depthwise', [1, 7, [23, 2], [71, 3]], 7, [5, 5], { group: 7, strides: [2, 2], pads: [1, 2, 2, 1] }),
  conv('depthwise, dilated', 'depthwise', [1, 9, 15, 41], 9, [3, 3], { group: 9, dilations: [3, 2], pads: [3, 2, 3, 2] }),
  conv('depthwise, 1-D with 31 taps', 'depthwise', [1, 10, 90], 10, [31], { group: 10, pads: [30, 0] }),
  traced('pooling', ['pool'], { x: [1, 7, 19, 67] }, (n, { x }) => n.maxPool(x, { kernel_shape: [3, 3], strides: [2, 2], ceil_mode: 1, ...same })),
  convInteger('int16 convolution in groups of odd depth', 'conv_gather', [1, 14, 15, 17], 26, [3, 3], { group: 2, ...same }),
  convInteger('int16 depthwise in 1-D', 'depthwise', [1, 6, 131], 6, [3], { group: 6, pads: [1, 1] }),
  integerProduct('int16 product of odd depth', [[1, 37, 3], 131], [131, 45]),
  integerProduct('int16 product of one row', [1, 77], [77, 13]),
  linear('one row, several blocks of columns', [1, 523], 203),
  linear('one row, three columns', [1, 260], 3),
  linear('two columns', [67, 36], 2),
  linear('ragged rows and columns', [101, 67], 53),
  linear('any number of rows', [[1, 4, 6, 0, 83], 301], 171),
  traced('no columns or filters, for any number of rows', [], { x: [[3, 1], 4], image: [[3, 1], 4, 5, 5] }, (n, { x, image }) => [n.linear(x, 0), n.conv(image, 0, [3, 3])]),
  product('two inputs, packed at run time', [23, 131], [131, 139]),
  product('batches of any size', [[2, 1, 3], [7, 30, 1], [5, 0, 41]], [[2, 1, 3], [5, 0, 41], [70, 3, 9]]),
  attention('attention with an added mask and 300 keys', [2, 23, 300, 13, 10], [23, 300], added),
  attention('attention with one query and any number of keys', [3, 1, [1, 256, 257, 700], 8, 7], [[1, 256, 257, 700]], added),
  attention('attention with a mask that selects', [2, [3, 41], [3, 41], 6, 9], [2, 1, [3, 41]], chosen),
  attention('attention whose first 260 keys are all masked', [2, 8, 290, 4, 4], [1], keptFrom(260)),
  traced('long rows', ['softmax', 'reduce'], { x: [21, 2053] }, (n, { x }) => [n.softmax(x), n.reduce('ReduceMean', x, 1)]),
  traced('long columns', ['reduce'], { x: [2, 1031, 19] }, (n, { x }) => n.reduce('ReduceMean', x, 1)),
  traced('a transpose of several blocks', ['turned_map'], { x: [2, 131, 203] }, (n, { x }) => n.transpose(x, [0, 2, 1])),
];
