// What --verify says when results differ.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder, summaryOf, writeGraph } from '../support/convert.js';
import { longs, tensor } from '../support/tensors.js';
import { writeDataSet } from '../support/test-data.js';
import { assertFails } from './fixtures.js';

const verify = (model, ...flags) => [model, '-o', join(scratchFolder(), 'out'), '--verify', ...flags];
const node = (op, name, inputs, attributes, outputs = [name]) => ({ op, name, inputs, outputs, attributes });
const testData = (feeds, expected) => writeDataSet(join(scratchFolder(), 'set'), feeds, expected);

/** Each column of the product is the sum of 1, `small` and -1. The evaluator keeps all of `small`, and float32 can't. */
function withSums(smalls, nodes, outputs) {
  const rows = [smalls.map(() => 1), smalls, smalls.map(() => -1)];
  return writeGraph({
    inputs: [{ name: 'x', type: 'float32', dims: [1, 3] }],
    constants: [
      { name: 'w', ...tensor([3, smalls.length], rows.flat()) },
      { name: 'ones', ...tensor([1, 3], [1, 1, 1]) },
      {
        name: 'bias',
        ...tensor(
          [smalls.length],
          smalls.map(() => 1 / 64),
        ),
      },
    ],
    nodes: [
      node('Softmax', 'before', ['x']),
      node('Max', 'level', ['before', 'ones']),
      node('MatMul', 'sums', ['level', 'w']),
      ...nodes,
    ],
    outputs,
  });
}

test('the first layer at which the results part is named', async () => {
  const model = withSums(
    [1e-8, 2e-8, 3e-8, 4e-8],
    [node('LpNormalization', 'after', ['sums']), node('Softmax', 'last', ['after'])],
    ['last'],
  );
  for (const backend of ['wasm', 'webgl']) {
    await assertFails(
      verify(model, '--backend', backend),
      1,
      /output 'last' has .*\n.*first layer at which the results part is (MatMul 'sums'|LpNormalization 'after'), /,
    );
  }
});

test('a tie that rounding sorts the other way is no error, and is named', async () => {
  const scores = node('Add', 'scores', ['sums', 'bias']);
  const model = withSums([1e-8, 2e-8, 4e-8, -0.5], [scores, node('ArgMax', 'best', ['scores'], { axis: 1 })], ['best']);
  const { verified } = await summaryOf(verify(model));
  assert.equal(verified.runs.length, 2);
  for (const { notes, milliseconds } of verified.runs) {
    assert.match(notes[0].message, /^With seeded inputs, a tie in ArgMax 'best' sorts the other way/);
    assert.ok(milliseconds > 0);
  }
});

const SCORES = tensor([1, 1, 4], [0.25, 0.75, 0.75, 0.5]);
const CHOICES = {
  ArgMax: [[], { axis: 2, keepdims: 0 }, ['y'], (first) => longs([1, 1], [first])],
  TopK: [['two'], {}, ['values', 'y'], (first) => longs([1, 1, 2], [first, 1])],
  NonMaxSuppression: [['two', 'half'], {}, ['y'], (first) => longs([2, 3], [0, 0, first, 0, 0, 3])],
};

for (const [op, [more, attributes, results, expected]] of Object.entries(CHOICES)) {
  test(`test data may settle a tie of ${op} the other way, but not hold another number there`, async () => {
    const model = writeGraph({
      inputs: [{ name: 'x', type: 'float32', dims: SCORES.dims }],
      constants: [
        { name: 'two', ...longs([1], [2]) },
        { name: 'half', ...tensor([1], [0.5]) },
        { name: 'boxes', ...tensor([1, 4, 4], [5, 5, 6, 6, 0, 0, 1, 1, 0, 0, 1, 1.1, 8, 8, 9, 9]) },
      ],
      nodes: [node(op, 'choose', [...(op.startsWith('Non') ? ['boxes'] : []), 'x', ...more], attributes, results)],
      outputs: ['y'],
    });
    const against = (first) => verify(model, testData({ x: SCORES }, { y: expected(first) }), '--backend', 'webgpu');
    const { verified } = await summaryOf(against(2));
    assert.match(verified.runs[0].notes[0].message, new RegExp(`a tie in ${op} 'choose' sorts the other way`));
    await assertFails(
      against(0),
      1,
      /output 'y' has 1 at position \d, expected 0\n.*agrees with the reference evaluator/,
    );
  });
}

test('a tie is found whatever fusion does with the node before the chooser', async () => {
  const x = tensor([2, 2], [0.75, 0.75, 0.75, 0.75]);
  for (const op of ['Transpose', 'Sigmoid']) {
    const model = writeGraph({
      inputs: [{ name: 'x', type: 'float32', dims: x.dims }],
      nodes: [node(op, 'scores', ['x']), node('ArgMax', 'y', ['scores'])],
      outputs: ['y'],
    });
    const { verified } = await summaryOf(verify(model, testData({ x }, { y: longs([1, 2], [1, 0]) })));
    assert.match(verified.runs[0].notes[0].message, /a tie in .* sorts the other way/);
  }
});

test('masked scores make no tie of the others', async () => {
  const scores = tensor([7], [0.1, 0.9, 0.5, -1e9, -1e9, -1e9, -1e9]);
  const model = writeGraph({
    inputs: [{ name: 'x', type: 'float32', dims: scores.dims }],
    nodes: [node('ArgMax', 'y', ['x'])],
    outputs: ['y'],
  });
  const data = testData({ x: scores }, { y: longs([1], [0]) });
  await assertFails(verify(model, data, '--backend', 'webgl'), 1, /output 'y' has 1 at position 0, expected 0/);
});

test('a tie excuses only what follows from it', async () => {
  const nodes = [
    node('Add', 'scores', ['sums', 'bias']),
    node('ArgMax', 'best', ['scores'], { axis: 1 }),
    node('Sub', 'rest', ['scores', 'bias']),
    node('Greater', 'positive', ['sums', 'rest']),
  ];
  const model = withSums([1e-10, 2e-8, 4e-8, -0.5], nodes, ['best', 'positive']);
  await assertFails(verify(model), 1, /the results part is .*Greater 'positive'/);
});

const SUMS = [1e-8, 2e-8, 4e-8, -0.5];
const SCORING = node('Add', 'scores', ['sums', 'bias']);
const subgraph = (...nodes) => ({ nodes, outputs: [nodes.at(-1).name] });

/** An If whose condition comes from data, and always holds. */
const branching = (name, then_branch, else_branch) => [
  node('ReduceMin', `least ${name}`, ['before'], { keepdims: 0 }),
  node('Cast', `holds ${name}`, [`least ${name}`], { to: 9 }),
  node('If', name, [`holds ${name}`], { then_branch, else_branch }),
];

test("a tie is found inside an If, and among MaxPool's indices", async () => {
  const choose = (op) => subgraph(node(op, op, ['scores'], { axis: 1 }));
  const ways = {
    ArgMax: branching('y', choose('ArgMax'), choose('ArgMin')),
    MaxPool: [
      node('Constant', 'axes', [], { value_ints: [0] }),
      node('Unsqueeze', 'row', ['scores', 'axes']),
      node('MaxPool', 'pool', ['row'], { kernel_shape: [4] }, ['largest', 'y']),
    ],
  };
  for (const [op, nodes] of Object.entries(ways)) {
    const { verified } = await summaryOf(verify(withSums(SUMS, [SCORING, ...nodes], ['y'])));
    assert.match(verified.runs[0].notes[0].message, new RegExp(`a tie in ${op} .* sorts the other way`));
  }
});

test('the first layer is named inside nested Ifs, whose branches differ in size', async () => {
  const twice = (name) => subgraph(node('Concat', name, ['sums', 'sums'], { axis: 1 }));
  const inner = subgraph(node('LpNormalization', 'after', ['sums']), node('Softmax', 'last', ['after']));
  const outer = subgraph(...branching('inner', inner, twice('first')));
  const nodes = [...branching('outer', outer, twice('second')), node('Neg', 'y', ['outer'])];
  for (const backend of ['wasm', 'webgl']) {
    await assertFails(
      verify(withSums([1e-8, 2e-8, 3e-8, 4e-8], nodes, ['y']), '--backend', backend),
      1,
      /first layer at which the results part is (MatMul 'sums'|LpNormalization 'after'), /,
    );
  }
});

const TRIP_INPUTS = [
  { name: 'trip', type: 'int64', dims: [] },
  { name: 'going', type: 'bool', dims: [] },
];

/** A Loop whose two trips come from data. Its output `y` stacks the results of the last node. */
const looping = (...nodes) => [
  node('ReduceSum', 'total', ['level'], { keepdims: 0 }),
  node('Cast', 'three', ['total'], { to: 7 }),
  node('Constant', 'one', [], { value_int: 1 }),
  node('Sub', 'trips', ['three', 'one']),
  node('Loop', 'y', ['trips', ''], {
    body: {
      inputs: TRIP_INPUTS,
      nodes,
      outputs: ['going', nodes.at(-1).name],
    },
  }),
];
const BEST = node('ArgMax', 'best', ['scores'], { axis: 1, keepdims: 0 });

test('a tie is found inside a Loop, wherever its scores come from', async () => {
  const ownScores = [node('MatMul', 'again', ['level', 'w']), node('Add', 'scores', ['again', 'bias'])];
  const inBranch = branching('chosen', subgraph(BEST), subgraph({ ...BEST, op: 'ArgMin' }));
  for (const nodes of [[SCORING, ...looping(BEST)], looping(...ownScores, BEST), looping(...ownScores, ...inBranch)]) {
    const { verified } = await summaryOf(verify(withSums(SUMS, nodes, ['y'])));
    assert.match(verified.runs[0].notes[0].message, /a tie in ArgMax 'best' .*sorts the other way/);
  }
});

test("test data may settle a Loop's ties the other way, but not hold another number there", async () => {
  const model = withSums([0.25, 0.25, 0.125], [SCORING, ...looping(BEST)], ['y']);
  const against = (...chosen) =>
    verify(model, testData({ x: tensor([1, 3], [1, 2, 3]) }, { y: longs([2, 1], chosen) }), '--backend', 'webgl');
  const { verified } = await summaryOf(against(1, 0));
  assert.match(verified.runs[0].notes[0].message, /a tie in ArgMax 'best' sorts the other way/);
  await assertFails(against(1, 2), 1, /output 'y' has 0 at position \d, expected \d\n.*agrees with the reference/);
});

test("a Loop's tie excuses only what follows from it", async () => {
  const nodes = looping(
    SCORING,
    BEST,
    node('Sub', 'rest', ['scores', 'bias']),
    node('Greater', 'positive', ['sums', 'rest']),
    node('Cast', 'flags', ['positive'], { to: 7 }),
    node('Flatten', 'row', ['best']),
    node('Concat', 'both', ['flags', 'row'], { axis: 1 }),
  );
  await assertFails(verify(withSums([1e-10, 2e-8, 4e-8, -0.5], nodes, ['y'])), 1, /the results part is Loop 'y'/);
});

const floats = (...numbers) => tensor([numbers.length], numbers);

/** Asserts that the expected `y`, which is wrong, fails verification. `found` matches what the model gives instead. */
function assertNoTie(feeds, nodes, expected, found = '') {
  const model = writeGraph({
    inputs: Object.entries(feeds).map(([name, { dims }]) => ({ name, type: 'float32', dims })),
    constants: [
      { name: 'start', type: 'bool', dims: [], data: [1] },
      { name: 'zero', ...longs([], [0]) },
      { name: 'two', ...longs([1], [2]) },
    ],
    nodes,
    outputs: Object.keys(expected),
  });
  const message = new RegExp(`output 'y' has ${found}.*\\n.*agrees with the reference`);
  return assertFails(verify(model, testData(feeds, expected)), 1, message);
}

const whole = (name, input) => node('Cast', name, [input], { to: 7 });
const equalsThe = (op, input) => [node(op, 'found', [input]), node('Equal', 'equal', ['x', 'found'])];

const WRONG_NUMBERS = {
  'beside a chooser': [
    [node('ArgMax', 'best', ['x']), whole('y', 'x')],
    { best: longs([1], [1]), y: longs([3], [2, 50, 50]) },
  ],
  'fused with a chooser': [
    [...equalsThe('ReduceMax', 'x'), whole('all', 'x'), node('Where', 'y', ['equal', 'zero', 'all'])],
    { y: longs([3], [2, 0, 0]) },
  ],
  'made from the best score': [
    [...equalsThe('ReduceMax', 'x'), whole('best', 'found'), node('Where', 'y', ['equal', 'best', 'zero'])],
    { y: longs([3], [0, 49, 50]) },
  ],
  "made from TopK's values": [
    [node('TopK', 'top', ['x', 'two'], {}, ['values', 'places']), whole('y', 'values')],
    { y: longs([2], [49, 50]) },
  ],
  'from a comparison with the best of rounded scores': [
    [node('Floor', 'rounded', ['x']), ...equalsThe('ReduceMax', 'rounded'), whole('y', 'equal')],
    { y: longs([3], [0, 0, 0]) },
  ],
  'from a comparison with a sum': [[...equalsThe('ReduceSum', 'z'), whole('y', 'equal')], { y: longs([3], [0, 0, 0]) }],
  "from a comparison with another tensor's least": [
    [...equalsThe('ReduceMin', 'z'), whole('y', 'equal')],
    { y: longs([3], [0, 0, 0]) },
  ],
};

for (const [where, [nodes, expected]] of Object.entries(WRONG_NUMBERS)) {
  test(`a wrong number ${where} is no tie`, () =>
    assertNoTie({ x: floats(3, 50, 50), z: floats(3, 47) }, nodes, expected));
}

/** A Loop with no most trips, which may carry one value. */
function endless(name, nodes, outputs, carried) {
  const inputs = carried ? [...TRIP_INPUTS, { name: 'carried', ...carried.port }] : TRIP_INPUTS;
  const body = { inputs, nodes, outputs };
  return node('Loop', name, ['', 'start', ...(carried ? [carried.first] : [])], { body });
}

const GOES_ON_AT_SECOND = [node('ArgMax', 'best', ['x'], { keepdims: 0 }), node('Cast', 'more', ['best'], { to: 9 })];

test('verification ends although the other side of a tie would never leave its Loop', async () => {
  const x = floats(0.5, 0.5);
  await assertNoTie({ x }, [endless('y', GOES_ON_AT_SECOND, ['more', 'best'])], { y: longs([1], [7]) }, '0 ');

  const passingOn = [node('Identity', 'again', ['more']), node('Identity', 'last', ['trip'])];
  const idle = endless('y', passingOn, ['again', 'last'], { first: 'best', port: { type: 'int64', dims: [] } });
  await assertNoTie({ x }, [...GOES_ON_AT_SECOND, idle], { y: longs([], [7]) });

  const summing = endless('y', [...GOES_ON_AT_SECOND, node('ReduceSum', 'sum', ['long'])], ['more', 'sum']);
  const long = tensor([200_000], new Float32Array(200_000).fill(1));
  await assertNoTie({ x, long }, [summing], { y: tensor([1, 1], [7]) });
});

test('verification ends although a Loop between scores and their best would never end on other scores', () => {
  const whileFractional = [
    node('Floor', 'floor', ['carried']),
    node('Sub', 'fraction', ['carried', 'floor']),
    node('ReduceSum', 'total', ['fraction'], { keepdims: 0 }),
    node('Cast', 'more', ['total'], { to: 9 }),
    node('Abs', 'next', ['carried']),
  ];
  const loop = endless('looped', whileFractional, ['more', 'next'], {
    first: 'x',
    port: { type: 'float32', dims: [2] },
  });
  const nodes = [loop, ...equalsThe('ReduceMax', 'looped'), whole('y', 'equal')];
  return assertNoTie({ x: floats(3, 5) }, nodes, { y: longs([2], [1, 0]) });
});
