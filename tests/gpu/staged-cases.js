// Sorting, suppression and loops, at sizes that take several passes or stages.

import { linear, overlap } from '../operators/reference.js';
import { nodesOf } from '../operators/single.js';
import { input, longs, seeded, tensor } from '../support/tensors.js';

const random = seeded(16);

/** `scores` has a list for each class. */
function suppression(boxes, scores, most, least) {
  const found = scores.flatMap((own, kind) => {
    const kept = [];
    for (const k of [...own.keys()].filter((k) => own[k] > least).sort((a, b) => own[b] - own[a])) {
      if (kept.length < most && kept.every((other) => overlap(boxes[k], boxes[other]) <= 0.5)) kept.push(k);
    }
    return kept.map((k) => [0, kind, k]);
  });
  return {
    feeds: {
      boxes: tensor([1, boxes.length, 4], boxes.flat()),
      scores: tensor([1, 2, boxes.length], scores.flat()),
      most: longs([1], [most]),
      least: tensor([1], [least]),
    },
    expected: { y: longs([found.length, 3], found.flat()) },
  };
}

// Whole corners and scores make many overlaps of exactly a half, and many ties.
const crowd = Array.from({ length: 1300 }, () => random([4], 0, 24, 'int32').data).map(([y, x, h, w]) => [
  y,
  x,
  y + 2 + (h % 7),
  x + 2 + (w % 7),
]);
const crowdScores = [0, 1].map(() => [...random([1300], 0, 200, 'int32').data]);
/** Each box overlaps the next, so each one's fate hangs on all before it. */
const chain = Array.from({ length: 41 }, (_, k) => [0, k, 1, k + 4]);

const suppressing = {
  name: 'suppression among many boxes, along a chain, and of none',
  graph: {
    inputs: [
      input('boxes', [1, 'n', 4]),
      input('scores', [1, 2, 'n']),
      input('most', [1], 'int64'),
      input('least', [1]),
    ],
    constants: [{ name: 'half', ...tensor([1], [0.5]) }],
    nodes: nodesOf(['NonMaxSuppression', 'boxes scores most half least', 'y']),
  },
  runs: [
    suppression(crowd, crowdScores, 2000, -1),
    suppression(crowd, crowdScores, 30, 20),
    suppression(chain, [chain.map((_, k) => -k), chain.map((_, k) => k - 30)], 100, -35),
    suppression(crowd, crowdScores, 5, 1000),
    suppression(crowd, crowdScores, 0, 0),
  ],
};

function sorting(length, k) {
  const specials = [Number.NaN, Infinity, -Infinity, -0, 0];
  const x = [...random([length], -50, 50).data].map((value, at) => specials[at % 97] ?? Math.round(value) / 4);
  const rank = (at) => (Number.isNaN(x[at]) ? 2e9 : Math.max(-1e9, Math.min(x[at], 1e9)));
  const order = [...x.keys()].sort((a, b) => rank(b) - rank(a)).slice(0, k);
  return { feeds: { x: tensor([length], x), k: longs([1], [k]) }, expected: { positions: longs([k], order) } };
}

const sortingAnyCount = {
  name: 'TopK of any count, among NaN, infinities and both zeros',
  graph: { inputs: [input('x', ['n']), input('k', [1], 'int64')], nodes: nodesOf(['TopK', 'x k', 'values positions']) },
  runs: [
    sorting(5000, 5000),
    sorting(1, 1),
    sorting(2, 1),
    sorting(3, 3),
    sorting(9, 9),
    sorting(2049, 70),
    sorting(0, 0),
  ],
};

function distinct(length) {
  const x = [...random([length], -300, 300, 'int32').data];
  const values = [...new Set(x)].sort((a, b) => a - b);
  const list = (numbers) => longs([numbers.length], numbers);
  return {
    feeds: { x: list(x) },
    expected: {
      values: list(values),
      inverse: list(x.map((value) => values.indexOf(value))),
      found: longs(
        [1, x.filter(Boolean).length],
        [...x.keys()].filter((k) => x[k]),
      ),
    },
  };
}

const distinctValues = {
  name: 'Unique and NonZero of thousands',
  graph: {
    inputs: [input('x', ['n'], 'int64')],
    nodes: nodesOf(['Unique', 'x', 'values first inverse'], ['NonZero', 'x', 'found']),
  },
  runs: [3000, 0, 5].map(distinct),
};

/** The carried values change places, a product's result is read from outside, and there are scalars and rows to stack. */
function swapping() {
  const [x, w] = [random([6, 5]), random([5, 5])];
  const product = linear(x, w);
  const run = (trips) => {
    let [a, b] = [[...x.data], [...product.data]];
    const slices = [];
    for (let trip = 0; trip < trips; trip++) {
      [a, b] = [b, a.map((value, k) => value + product.data[k])];
      slices.push(...linear(tensor([6, 5], b), w).data);
    }
    const counts = Array.from({ length: trips }, (_, k) => k);
    return {
      feeds: { x, trips: longs([], [trips]) },
      expected: {
        a: tensor([6, 5], a),
        b: tensor([6, 5], b),
        counts: longs([trips], counts),
        slices: tensor([trips, 6, 5], slices),
      },
    };
  };
  const body = {
    inputs: [input('i', [], 'int64'), input('go', [], 'bool'), input('p', [6, 5]), input('q', [6, 5])],
    nodes: nodesOf(
      ['Identity', 'go', 'again'],
      ['Identity', 'q', 'next_p'],
      ['Add', 'p product', 'next_q'],
      ['Identity', 'i', 'count'],
      ['MatMul', 'next_q w', 'slice'],
    ),
    outputs: ['again', 'next_p', 'next_q', 'count', 'slice'],
  };
  const nodes = nodesOf(['MatMul', 'x w', 'product'], ['Loop', 'trips  x product', 'a b counts slices', { body }]);
  return {
    name: 'a loop that swaps and stacks',
    graph: { constants: [{ name: 'w', ...w }], nodes },
    runs: [3, 0, 181, 1].map(run),
    toleranceOfMax: 1e-5,
  };
}

function longDivision() {
  const rows = [
    [2e9, 44100, 48000],
    [-2e9, 44100, 48000],
    [123456789, 1000, -997],
    [-123456789 / 9, -7001, 7001],
    [2 ** 31 - 1, 1, 1],
    [-(2 ** 31), 1, 1],
    [65536, 65536, 2 ** 31 - 1],
    [-7, 1, 2],
    [0, 5, 3],
    ...Array.from({ length: 200 }, () => [
      ...random([1], -2e9, 2e9, 'int32').data,
      ...random([1], -5e4, 5e4, 'int32').data,
      ...random([1], 5e4, 1e6, 'int32').data,
    ]),
  ].map((row) => row.map(BigInt));
  const column = (work) => longs([rows.length], rows.map(work));
  const feeds = { a: column(([a]) => a), b: column(([, b]) => b), c: column(([, , c]) => c) };
  const nodes = nodesOf(
    ['Mul', 'a b', 'ab'],
    ['Div', 'ab c', 'quotient'],
    ['Mul', 'b a', 'ba'],
    ['Mod', 'ba c', 'rest', { fmod: 1 }],
  );
  return {
    name: 'an int64 product may pass 32 bits on its way to a division',
    graph: { nodes },
    runs: [
      { feeds, expected: { quotient: column(([a, b, c]) => (a * b) / c), rest: column(([a, b, c]) => (a * b) % c) } },
      { feeds: { ...feeds, c: column(() => 2n) }, rejects: '32 bits' },
    ],
  };
}

export default [suppressing, sortingAnyCount, distinctValues, swapping(), longDivision()];
