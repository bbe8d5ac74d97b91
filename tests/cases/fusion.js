// Several nodes that become one step, or that share memory.

import { traced } from '../operators/traced.js';

const same = { pads: [1, 1, 1, 1] };
const integers = (dims, low, high, type = 'int32') => ({ dims, type, low, high });
const relu = (n, x) => n.each('Relu', x);

/** The shortcut is read for the last time by the layer's epilogue, which may then overwrite it. */
function residual(name, kernel, x, layer) {
  return traced(`a residual in place: ${name}`, [kernel], { x }, (n, inputs) => {
    const shortcut = x.length === 4 ? n.conv(inputs.x, x[1], [1, 1]) : n.linear(inputs.x, x.at(-1));
    return relu(n, n.each('Add', layer(n, n.each('Tanh', shortcut)), shortcut));
  });
}

function expansion(name, x, filters, kernel, attributes) {
  return traced(`pointwise and depthwise: ${name}`, ['expand_depthwise'], { x }, (n, inputs) =>
    n.conv(
      n.conv(relu(n, n.conv(inputs.x, filters, [1, 1])), filters, kernel, { group: filters, ...attributes }),
      2,
      [1, 1],
    ),
  );
}

// A Concat whose parts are all made in place launches no kernel, and keeps the primitive's name in the plan.
const IN_PLACE = 'Concat';

// biome-ignore format: one case a line, where it fits
export default [
  residual('product', 'gemm', [[37, 3], 29], (n, x) => n.linear(x, 29)),
  residual('Winograd', 'winograd', [1, 20, 25, 26], (n, x) => n.conv(x, 20, [3, 3], same)),
  residual('direct', 'conv_direct', [1, 7, 5, 43], (n, x) => n.conv(x, 7, [3, 3], same)),
  residual('gathered', 'conv_gather', [1, 10, 7, 9], (n, x) => n.conv(x, 10, [3, 3], { group: 2, ...same })),
  residual('depthwise', 'depthwise', [1, 7, 5, 31], (n, x) => n.conv(x, 7, [3, 3], { group: 7, ...same })),
  traced('a residual that the layer itself reads', ['conv_direct'], { x: [1, 6, 5, 41] }, (n, { x }) => {
    const y = n.conv(x, 6, [1, 1]);
    return n.each('Add', n.conv(y, 6, [3, 3], same), y);
  }),
  traced('a sum with its own transpose', [], { x: [9, 9] }, (n, { x }) => {
    const y = n.linear(x, 9);
    return n.each('Add', y, n.transpose(y, [1, 0]));
  }),

  expansion('3x3', [1, 3, 61, 59], 43, [3, 3], same),
  expansion('5x5, strided, any batch and height', [[2, 1], 2, [7, 45], 37], 34, [5, 5], { strides: [2, 2], pads: [1, 2, 2, 1] }),
  expansion('3x3, any width', [[1, 2, 1, 1], 3, [19, 3, 1, 9], [131, 64, 1, 65]], 21, [3, 3], same),
  expansion('5x5, strided, any width', [1, 2, [11, 6], [259, 130]], 10, [5, 5], { strides: [2, 2], pads: [1, 2, 2, 1] }),
  expansion('3x3, dilated across, any width', [1, 2, [5, 6], [140, 9]], 12, [3, 3], { dilations: [1, 3], pads: [0, 4, 0, 1] }),

  traced('branches written into their Concat with a pitch', [IN_PLACE], { x: [1, 8, [9, 2], [30, 3]] }, (n, { x }) => {
    const branches = [n.conv(x, 5, [1, 1]), n.conv(x, 19, [3, 3], same), n.conv(x, 8, [3, 3], { group: 8, ...same }), n.conv(x, 1, [5, 1], { pads: [2, 0, 2, 0] })];
    return n.conv(n.concat(branches.map((branch) => relu(n, branch)), 1), 3, [1, 1]);
  }),
  traced('parts written into their Concat in one piece', [IN_PLACE], { x: [[3, 0, 1], 7], y: [5, 7] }, (n, { x, y }) => {
    const part = n.linear(x, 7);
    return [part, n.linear(n.concat([part, y, n.each('Neg', x)], 0), 3)];
  }),
  traced('a Concat inside a Concat, and a part used twice', ['concat'], { x: [6, 5] }, (n, { x }) => {
    const [a, b] = [n.linear(x, 5), n.softmax(x)];
    const inner = n.concat([a, n.linear(b, 3), a], 1);
    return [relu(n, n.concat([inner, n.linear(b, 13)], 0)), b];
  }),

  traced('a transformer block', ['attention', 'normalize'], { x: [1, [7, 1, 33], 18] }, (n, { x }) => {
    const heads = (perm) => n.transpose(n.reshape(n.linear(x, 18), [0, 0, 3, 6]), perm);
    const [q, k, v] = [[0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]].map(heads);
    const mixed = n.matMul(n.softmax(n.each('Div', n.matMul(q, k), n.scalar(2.5))), v);
    const y = n.each('Add', x, n.linear(n.reshape(n.transpose(mixed, [0, 2, 1, 3]), [0, 0, 18]), 18));
    const centred = n.each('Sub', y, n.reduce('ReduceMean', y, -1));
    const variance = n.reduce('ReduceMean', n.each('Mul', centred, centred), -1);
    return n.each('Mul', n.each('Div', centred, n.each('Sqrt', n.each('Add', variance, n.scalar(1e-5)))), n.weights([18]));
  }),
  traced('attention with scores that depend on their row, and a residual', ['attention'], { q: [2, 7, 4], k: [2, 4, 7], v: [2, 7, 4] }, (n, { q, k, v }) =>
    n.each('Add', n.matMul(n.softmax(n.lowerTriangle(n.matMul(q, k))), v), q),
  ),
  traced('attention among constants, scaled by a size', ['softmax'], { x: [[1, 3]] }, (n, { x }) => {
    const scores = n.matMul(n.weights([30, 4]), n.weights([4, 30]));
    return n.matMul(n.softmax(n.each('Mul', scores, n.count(x))), n.weights([30, 4]));
  }),
  traced('epilogues of a softmax, one between two products', [], { x: [2, [7, 1], 9], gate: [2, [7, 1], 9], z: [5, 3] }, (n, { x, gate, z }) => [
    n.linear(n.each('Mul', n.each('Sqrt', n.softmax(n.linear(x, 9))), gate), 5),
    n.each('Less', n.softmax(z), n.weights([3])),
  ]),
  traced('a channel shuffle between convolutions', [], { x: [2, 6, 5, 7] }, (n, { x }) => {
    const groups = n.reshape(n.conv(x, 6, [1, 1]), [2, 2, 3, 5, 7]);
    return n.conv(n.reshape(n.transpose(groups, [0, 2, 1, 3, 4]), [2, 6, 5, 7]), 6, [3, 3], { group: 6, ...same });
  }),
  traced('scales and shifts folded into the weights', [], { x: [1, 5, 6, 7] }, (n, { x }) => {
    const scaled = n.each('Mul', n.each('Sub', n.conv(x, 7, [3, 3]), n.weights([7, 1, 1])), n.weights([7, 1, 1]));
    const y = n.each('Sub', n.weights([7, 1, 1]), scaled);
    return n.each('Mul', y, n.each('Sigmoid', y));
  }),
  traced('a scale that the epilogue applies again', [], { x: [3, 5] }, (n, { x }) =>
    ['Mul', 'Div'].map((op) => {
      const y = n.each(op, n.matMul(x, n.weights([5, 6])), n.scalar(0.5));
      return n.each('Add', n.each(op, y, n.scalar(0.5)), n.each('Tanh', y));
    }),
  ),

  traced('int32 epilogues differ from lane to lane', [], { x: integers([5, 9], 0, 256, 'uint8'), y: integers([5, 7], -99, 99) }, (n, { x, y }) => {
    const bias = n.constant(n.random([7], -500, 500, 'int32'));
    const sums = n.each('Add', n.matMulInteger(x, n.constant(n.random([9, 7], -128, 128, 'int8'))), n.each('Mul', bias, y));
    return [n.each('Mod', sums, n.scalar(101, 'int32')), n.each('Max', n.reduce('ReduceSum', y, 0), bias)];
  }),
  traced('stored positions that fill no vector', [], { x: [3, 9], y: [3, 9], positions: integers([3, 5], 0, 9) }, (n, { x, y, positions }) =>
    [x, y].map((table) => n.gatherElements(table, positions, 1)),
  ),
];
