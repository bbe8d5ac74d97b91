// Attention as exporters spell it, and as ONNX Runtime's operators for language models.

import { attend, joinHeads, rotate, splitHeads } from '../operators/attention.js';
import { at, sum, tabulate } from '../operators/reference.js';
import { seeded, tensor } from '../support/tensors.js';

const random = seeded(11);
const longs = (...values) => tensor([values.length], values, 'int64');

/** A node is `[op, 'inputs', 'outputs', attributes]`, where `_` skips an input. An axis that differs between runs is open. */
function model(name, nodes, constants, runs, options) {
  const inputs = Object.entries(runs[0].feeds).map(([input, { type, dims }]) => {
    const sizes = dims.map((_, axis) => runs.map(({ feeds }) => feeds[input].dims[axis]));
    return { name: input, type, dims: sizes.map((own) => (new Set(own).size > 1 ? `n${own.join('_')}` : own[0])) };
  });
  const names = (list) => list.split(' ').map((word) => (word === '_' ? '' : word));
  const graph = {
    inputs,
    constants: Object.entries(constants).map(([constant, value]) => ({ name: constant, ...value })),
    nodes: nodes.map(([op, from, to, attributes]) => ({
      op,
      name: to,
      inputs: names(from),
      outputs: names(to),
      attributes,
    })),
  };
  return { name, graph, runs, kernels: ['attention'], ...options };
}

/** As PyTorch exports grouped heads with a cache. Each run is [batch, past, steps], and its first query sees no key. */
function exportedDecoder(name, [heads, groups, size], sizes) {
  const repeated = (x) => [
    ['Concat', `past_${x} ${x}`, `all_${x}`, { axis: 2 }],
    ['Unsqueeze', `all_${x} two`, `${x}5`],
    ['Expand', `${x}5 repeats`, `${x}_repeated`],
    ['Reshape', `${x}_repeated by_head`, `${x}_heads`],
  ];
  const nodes = [
    ...repeated('k'),
    ...repeated('v'),
    ['Transpose', 'k_heads', 'k_transposed', { perm: [0, 1, 3, 2] }],
    ['Mul', 'q half', 'q_scaled'],
    ['Mul', 'k_transposed half', 'k_scaled'],
    ['MatMul', 'q_scaled k_scaled', 'products'],
    ['Add', 'products mask', 'scores'],
    ['Softmax', 'scores', 'weights'],
    ['IsNaN', 'weights', 'undefined'],
    ['Where', 'undefined zero weights', 'safe'],
    ['MatMul', 'safe v_heads', 'y'],
  ];
  const constants = {
    two: longs(2),
    repeats: longs(1, 1, heads / groups, 1, 1),
    by_head: longs(0, heads, -1, size),
    half: tensor([], [0.5]),
    zero: tensor([], [0]),
  };
  const runs = sizes.map(([batch, past, steps]) => {
    const [k, v, past_k, past_v] = [steps, steps, past, past].map((length) => random([batch, groups, length, size]));
    const q = random([batch, heads, steps, size]);
    const isSeen = (query, key) => key <= past + query && (query > 0 || steps === 1);
    const mask = tabulate([batch, 1, steps, past + steps], ([, , query, key]) =>
      isSeen(query, key) ? key % 3 : -Infinity,
    );
    const whole = (before, fresh) =>
      tabulate(fresh.dims.with(2, past + steps), ([b, h, s, d]) =>
        s < past ? at(before, [b, h, s, d]) : at(fresh, [b, h, s - past, d]),
      );
    const [all_k, all_v] = [whole(past_k, k), whole(past_v, v)];
    const y = attend(q, all_k, all_v, (product, b, _, query, key) => product / 4 + at(mask, [b, 0, query, key]));
    return { feeds: { q, k, v, past_k, past_v, mask }, expected: { y, all_k, all_v } };
  });
  // The kernel reads the cache itself, with one head for each group.
  return model(name, nodes, constants, runs, { kernels: [String.raw`attention\S* \S+ \[[^,]+,${groups},`] });
}

/** The products have batch and heads as one axis, as in BART and Whisper. */
function withJoinedBatch() {
  const nodes = [
    ['MatMul', 'q k', 'products'],
    ['Reshape', 'products apart', 'by_head'],
    ['Add', 'by_head mask', 'scores'],
    ['Reshape', 'scores joined', 'rows'],
    ['Softmax', 'rows', 'weights'],
    ['MatMul', 'weights v', 'y'],
  ];
  const [q, k, v, mask] = [
    [6, 7, 5],
    [6, 5, 9],
    [6, 9, 3],
    [2, 1, 7, 9],
  ].map((dims) => random(dims));
  const keys = tabulate([2, 3, 9, 5], ([b, h, s, d]) => at(k, [3 * b + h, d, s]));
  const y = attend(
    { ...q, dims: [2, 3, 7, 5] },
    keys,
    { ...v, dims: [2, 3, 9, 3] },
    (product, b, _, query, key) => product + at(mask, [b, 0, query, key]),
  );
  const runs = [{ feeds: { q, k, v, mask }, expected: { y: { ...y, dims: [6, 7, 3] } } }];
  return model('batch and heads in one axis', nodes, { apart: longs(2, 3, 7, 9), joined: longs(6, 7, 9) }, runs);
}

/** Each run is [the cache's size, steps, each sequence's length with the steps]. */
function groupQuery(name, [heads, groups, size], sizes, { pairs, packed, biased, ...attributes }) {
  const [cosines, sines] = [0, 1].map(() => random([320, pairs ?? 1]));
  const runs = sizes.map(([cached, steps, lengths]) => {
    const batch = lengths.length;
    const longest = Math.max(...lengths);
    const pastOf = (b) => (longest === steps ? 0 : lengths[b] - steps);
    const [query, key, value] = [heads, groups, groups].map((count) => random([batch, steps, count * size]));
    const [past_key, past_value] = [0, 1].map(() => random([batch, groups, cached, size]));
    const bias = random([1, heads, steps, longest]);
    const turned = (x) =>
      pairs ? rotate(x, cosines, sines, (b, s) => pastOf(b) + s, attributes.rotary_interleaved) : x;
    const present = (past, fresh) =>
      tabulate([batch, groups, Math.max(longest, cached), size], ([b, h, s, d]) => {
        if (s < pastOf(b)) return at(past, [b, h, s, d]);
        return s < pastOf(b) + steps ? at(fresh, [b, h, s - pastOf(b), d]) : 0;
      });
    const keys = present(past_key, turned(splitHeads(key, groups)));
    const values = present(past_value, splitHeads(value, groups));
    const { softcap, scale = size ** -0.5, local_window_size: window = Infinity } = attributes;
    const y = attend(turned(splitHeads(query, heads)), keys, values, (product, b, h, s, k) => {
      if (k > pastOf(b) + s || k >= lengths[b] || k <= pastOf(b) + s - window) return -Infinity;
      const score = softcap ? softcap * Math.tanh((product * scale) / softcap) : product * scale;
      return score + (biased ? at(bias, [0, h, s, k]) : 0);
    });
    const widths = [heads * size, (heads + groups) * size, (heads + 2 * groups) * size];
    const all = tabulate([batch, steps, widths[2]], ([b, s, d]) => {
      const part = widths.findIndex((end) => d < end);
      return at([query, key, value][part], [b, s, d - (widths[part - 1] ?? 0)]);
    });
    const last = tensor(
      [batch],
      lengths.map((length) => length - 1),
      'int32',
    );
    const feeds = {
      ...(packed ? { query: all } : { query, key, value }),
      past_key,
      past_value,
      last,
      total: tensor([], [longest], 'int32'),
    };
    return { feeds: biased ? { ...feeds, bias } : feeds, expected: { y: joinHeads(y), keys, values } };
  });
  const inputs = `query ${packed ? '_ _' : 'key value'} past_key past_value last total ${pairs ? 'cosines sines' : '_ _'} _ ${biased ? 'bias' : '_'}`;
  const all = { num_heads: heads, kv_num_heads: groups, do_rotary: pairs ? 1 : 0, ...attributes };
  return model(
    `GroupQueryAttention ${name}`,
    [['com.microsoft.GroupQueryAttention', inputs, 'y keys values', all]],
    { cosines, sines },
    runs,
  );
}

function rotary(name, dims, pairs, positions, attributes) {
  const [x, cosines, sines] = [dims, [20, pairs], [20, pairs]].map((own) => random(own));
  const position = (b, s) =>
    Number(positions.dims.length === 1 ? positions.data[0] + BigInt(s) : at(positions, [b, s]));
  const heads = attributes.num_heads ?? dims[2] / (2 * pairs);
  const turned = rotate(dims.length === 3 ? splitHeads(x, heads) : x, cosines, sines, position, attributes.interleaved);
  const runs = [{ feeds: { x, positions }, expected: { y: dims.length === 3 ? joinHeads(turned) : turned } }];
  const nodes = [['com.microsoft.RotaryEmbedding', 'x positions cosines sines', 'y', attributes]];
  return model(`RotaryEmbedding ${name}`, nodes, { cosines, sines }, runs, { kernels: [] });
}

function quantised() {
  const constants = {
    w: random([6, 24], -128, 128, 'int8'),
    bias: random([24]),
    x_scale: tensor([], [0.01]),
    w_scales: random([24], 0.002, 0.004),
    x_zero: tensor([], [120], 'uint8'),
  };
  const x = random([2, 3, 6], 0, 256, 'uint8');
  const lengths = tensor([2], [3, 2], 'int32');
  const projected = (first) =>
    tabulate([2, 3, 8], ([b, s, own]) => {
      const total = sum([6], ([d]) => (at(x, [b, s, d]) - 120) * at(constants.w, [d, first + own]));
      return total * 0.01 * constants.w_scales.data[first + own] + constants.bias.data[first + own];
    });
  const [q, k, v] = [0, 8, 16].map((first) => splitHeads(projected(first), 2));
  const y = attend(q, k, v, (product, b, _, query, key) =>
    key <= query && key < lengths.data[b] ? product / 2 : -Infinity,
  );
  const nodes = [
    ['com.microsoft.QAttention', 'x w bias x_scale w_scales lengths x_zero', 'y', { num_heads: 2, unidirectional: 1 }],
  ];
  return model('QAttention with a scale for each column', nodes, constants, [
    { feeds: { x, lengths }, expected: { y: joinHeads(y) } },
  ]);
}

const positions = tensor([2, 3], [4, 0, 19, 7, 7, 1], 'int64');

// biome-ignore format: one case a line
export default [
  exportedDecoder('an exported decoder with groups of three', [6, 2, 8], [[1, 0, 7], [2, 7, 1], [1, 300, 1], [1, 250, 47]]),
  exportedDecoder('an exported decoder with one group of six', [6, 1, 12], [[2, 0, 2], [1, 9, 1]]),
  exportedDecoder('an exported decoder with heads of an odd size', [2, 2, 7], [[1, 0, 3], [2, 21, 1]]),
  withJoinedBatch(),
  groupQuery('with rotation', [4, 2, 16], [[0, 70, [70]], [70, 1, [71]], [261, 6, [267]]], { pairs: 8 }),
  groupQuery('with a padded batch in a long cache', [2, 2, 8], [[12, 5, [5, 3]], [13, 1, [6, 4]]], { pairs: 2, rotary_interleaved: 1, packed: true }),
  groupQuery('with a window', [5, 1, 4], [[0, 30, [30]], [30, 1, [31]], [290, 9, [299]]], { local_window_size: 6 }),
  groupQuery('with a bias and a cap', [2, 1, 4], [[0, 4, [4, 4]], [9, 1, [5, 5]]], { biased: true, softcap: 0.5, scale: 1.5 }),
  rotary('from an offset', [2, 3, 24], 4, longs(5), {}),
  rotary('of part of a head', [2, 3, 24], 3, positions, { num_heads: 2, rotary_embedding_dim: 6 }),
  rotary('of neighbours, with heads first', [2, 4, 3, 6], 3, positions, { interleaved: 1 }),
  quantised(),
];
