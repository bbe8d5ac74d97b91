// --state, --last and reset().

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { attend } from '../operators/attention.js';
import { at, tabulate } from '../operators/reference.js';
import { closeBrowser } from '../support/browser.js';
import { convert, convertModel, scratchFolder, writeGraph } from '../support/convert.js';
import '../support/dirty-memory.js';
import { assertOutputs, input, seeded, tensor } from '../support/tensors.js';
import { assertAllocatesNothing } from './allocation.js';
import { importFolder, openHost, TARGETS } from './hosts.js';

after(closeBrowser);

const node = (op, inputs, output, attributes) => ({
  op,
  name: output,
  inputs: inputs.split(' '),
  outputs: [output],
  attributes,
});
const longs = (name, ...data) => ({ name, type: 'int64', dims: [data.length], data });

/** Two caches of all that was fed, and a sum of it. `pick` is a position in the first cache, so a run can fail late. */
const LOG = {
  inputs: [
    input('x', ['batch', 'steps']),
    input('pick', [], 'int32'),
    input('past.a', ['batch', 'length']),
    input('past.b', ['batch', 'length']),
    input('total', ['rows', 1]),
  ],
  constants: [longs('one', 1)],
  nodes: [
    node('Neg', 'x', 'negated'),
    node('Concat', 'past.a x', 'present.a', { axis: 1 }),
    node('Concat', 'past.b negated', 'present.b', { axis: 1 }),
    node('ReduceSum', 'x one', 'added'),
    node('Add', 'total added', 'sum'),
    node('Gather', 'present.a pick', 'picked', { axis: 1 }),
  ],
  outputs: ['picked', 'present.a', 'present.b', 'sum'],
};
const LOG_FLAGS = ['--state', 'past.*=present.*', '--state', 'total=sum'];

/** Runs in the host, and gives what it saw. */
async function converse({ load }, options) {
  const model = await load(options);
  const feeds = (rows, pick = 0) => ({
    x: { data: rows.flat(), dims: [rows.length, rows[0].length] },
    pick: { data: [pick] },
  });
  const run = (given, names) =>
    model.run(given, names).then(
      (outputs) =>
        Object.fromEntries(
          Object.entries(outputs).map(([name, { data, dims }]) => [name, `${dims.join('x')}: ${data}`]),
        ),
      ({ code }) => code,
    );
  const all = ['present.a', 'present.b', 'sum'];
  const ones = { data: [1, 1], dims: [2, 1] };
  const seen = {
    names: [model.inputNames, model.outputNames],
    first: await run(
      feeds(
        [
          [1, 2],
          [3, 4],
        ],
        1,
      ),
    ),
    failed: await run(feeds([[9], [9]], 3)),
    failedWhenFed: await run({ ...feeds([[9], [9]], 3), 'past.a': ones, 'past.b': ones, total: ones }),
    otherBatch: await run(feeds([[9]])),
    second: await run(feeds([[5], [6]]), all),
    fed: await run({ ...feeds([[7], [8]]), 'past.a': { data: [1, 2, 3, 4, 5, 6], dims: [2, 3] }, total: ones }, all),
    queued: await Promise.all([run(feeds([[1], [1]]), ['sum']), model.reset(), run(feeds([[2, 3]]), all)]),
  };
  await model.release();
  seen.released = await model.reset().catch(({ code }) => code);
  return seen;
}

for (const { name, host, flags, options } of TARGETS.filter(({ options }) => !options.threads)) {
  test(`${name} keeps state, except from a rejected run`, async (t) => {
    const { evaluate } = await openHost(
      t,
      host,
      await convert(LOG, [...LOG_FLAGS, ...flags.filter((flag) => flag !== '--threads')]),
    );
    const { queued, ...seen } = await evaluate(converse, options);
    assert.deepEqual(seen, {
      names: [LOG.inputs.map((port) => port.name), LOG.outputs],
      first: { picked: '2: 2,4' },
      failed: 'BAD_FEED',
      failedWhenFed: 'BAD_FEED',
      otherBatch: 'BAD_FEED',
      second: { 'present.a': '2x3: 1,2,5,3,4,6', 'present.b': '2x3: -1,-2,-5,-3,-4,-6', sum: '2x1: 8,13' },
      fed: { 'present.a': '2x4: 1,2,3,7,4,5,6,8', 'present.b': '2x4: -1,-2,-5,-7,-3,-4,-6,-8', sum: '2x1: 8,9' },
      released: 'RELEASED',
    });
    assert.deepEqual(
      [queued[0], queued[2]],
      [{ sum: '2x1: 9,10' }, { 'present.a': '1x2: 2,3', 'present.b': '1x2: -2,-3', sum: '1x1: 5' }],
    );
  });
}

const load = async (graph, flags) => (await importFolder(await convert(graph, flags))).load();

test('a state can be read, and fed again to return to that point', async () => {
  const model = await load(LOG, LOG_FLAGS);
  const step = (value, cache) => model.runSync({ x: { data: [value], dims: [1, 1] }, pick: { data: [0] }, ...cache });
  const [first] = model.state;
  assert.deepEqual(
    [first.input, first.output, first.dims, first.read()],
    ['past.a', 'present.a', undefined, undefined],
  );
  step(1);
  step(2);
  const saved = Object.fromEntries(model.state.map((state) => [state.input, state.read()]));
  for (let k = 0; k < 100; k++) step(9);
  assert.deepEqual([first.dims, first.changes], [[1, 102], 102]);
  step(3, saved);
  assert.deepEqual(
    model.state.map((state) => [...state.read().data]),
    [[1, 2, 3], [-1, -2, -3], [6]],
  );
  await model.release();
  assert.throws(() => first.read(), { code: 'RELEASED' });
  await assert.rejects(first.download(), { code: 'RELEASED' });
});

test('a state may decide a size', async (t) => {
  const graph = {
    inputs: [input('end', [1], 'int64'), input('x', [4])],
    constants: [longs('zero', 0), longs('one', 1)],
    nodes: [node('Add', 'end one', 'next'), node('Slice', 'x zero end', 'y')],
    outputs: ['next', 'y'],
  };
  const folder = await convert(graph, ['--state', 'end=next', '--backend', 'wasm,webgl,webgpu']);
  const { evaluate } = await openHost(t, 'chromium', folder);
  for (const backend of ['wasm', 'webgl', 'webgpu']) {
    const seen = await evaluate(async ({ load }, backend) => {
      const model = await load({ backend });
      const run = async (more) => `${(await model.run({ x: { data: [1, 2, 3, 4] }, ...more })).y.data}`;
      return [await run(), await run(), await run(), await run({ end: { data: [1] } }), await run(), await run()];
    }, backend);
    assert.deepEqual(seen, ['', '1', '1,2', '1', '1,2', '1,2,3'], backend);
  }
});

test("--last leaves the size of an If's result to those who need it", async () => {
  const branch = (op, x) => ({ nodes: [node(op, x, op)], outputs: [op] });
  const graph = {
    inputs: [input('first', [], 'bool'), input('a', [1, 2]), input('b', [1, 3])],
    nodes: [
      node('If', 'first', 'y', { then_branch: branch('Neg', 'a'), else_branch: branch('Abs', 'b') }),
      node('Shape', 'y', 'shape'),
    ],
    outputs: ['y', 'shape'],
  };
  const model = await load(graph, ['--last', 'y']);
  for (const [first, expected] of [
    [true, [-2, 1n, 2n]],
    [false, [5, 1n, 3n]],
  ]) {
    const { y, shape } = model.runSync({ first: { data: [first] }, a: { data: [1, 2] }, b: { data: [3, 4, -5] } });
    assert.deepEqual([...y.data, ...shape.data], expected);
  }
});

const stepsIn = (folder) => {
  const { steps, tensors } = JSON.parse(readFileSync(join(folder, 'model.json'), 'utf8')).backends.wasm;
  return steps.map(({ kernel, outputs }) => ({ kernel, shape: tensors[outputs[0]]?.shape }));
};

describe('wasm', () => {
  test('caches survive being moved, and a run that outgrows the memory', async () => {
    const model = await load(LOG, LOG_FLAGS);
    const fed = [];
    for (const steps of [1, 63, 1, 200, 1, 40000, 1]) {
      const data = Float32Array.from({ length: steps }, (_, k) => fed.length + k);
      model.runSync({ x: { data, dims: [1, steps] }, pick: { data: [0] } });
      for (const value of data) fed.push(value);
    }
    const huge = { x: { data: new Float32Array(2 ** 28), dims: [1, 2 ** 28] }, pick: { data: [0] } };
    await assert.rejects(model.run(huge), { code: 'OUT_OF_MEMORY' });
    const nothing = { x: { data: [], dims: [1, 0] }, pick: { data: [0] } };
    const outputs = await model.run(nothing, ['present.a', 'present.b']);
    assert.deepEqual(outputs['present.a'].data, Float32Array.from(fed));
    assert.deepEqual(
      outputs['present.b'].data,
      Float32Array.from(fed, (value) => -value),
    );
  });

  test('an output without elements leaves its state as it was', async () => {
    const graph = {
      inputs: [input('x', ['n']), input('kept', ['m'])],
      nodes: [node('Relu', 'x', 'next'), node('Neg', 'kept', 'y')],
      outputs: ['y', 'next'],
    };
    const model = await load(graph, ['--state', 'kept=next']);
    const run = (...data) => [...model.runSync({ x: { data, dims: [data.length] } }).y.data];
    assert.deepEqual([run(), run(1, 2), run(), run(), run(3), run()], [[], [], [-1, -2], [-1, -2], [-1, -2], [-3]]);
  });

  test('a stream with two delays allocates nothing, and gives a state that `into` names', async () => {
    const graph = {
      inputs: ['x', 'newer', 'older'].map((name) => input(name, [4096])),
      nodes: [node('Identity', 'x', 'a'), node('Identity', 'newer', 'b'), node('Neg', 'older', 'y')],
      outputs: ['y', 'a', 'b'],
    };
    const model = await load(graph, ['--state', 'newer=a', '--state', 'older=b']);
    const filled = (value) => ({ data: new Float32Array(4096).fill(value) });
    assert.deepEqual(
      [1, 2, 3, 4].map((value) => model.runSync({ x: filled(value) }).y.data[9]),
      [-0, -0, -1, -2],
    );
    assert.throws(() => model.runSync({ x: filled(5) }, { y: { data: [] } }), { code: 'BAD_OPTION' });
    const outputs = model.runSync({ x: filled(6) }, { b: filled(0) });
    assert.deepEqual(
      Object.entries(outputs).map(([name, { data }]) => [name, data[9]]),
      [
        ['y', -3],
        ['b', 4],
      ],
    );
    assertAllocatesNothing(model, { x: filled(7) });
  });

  test('attention reads a cache where it lies, and --last spares the other queries', async () => {
    const heads = (name, length) => input(name, [1, 2, length, 8]);
    const graph = {
      inputs: [heads('x', 'steps'), heads('past', 'length')],
      nodes: [
        node('Concat', 'past x', 'present', { axis: 2 }),
        node('Transpose', 'present', 'keys', { perm: [0, 1, 3, 2] }),
        node('MatMul', 'x keys', 'scores'),
        node('Softmax', 'scores', 'weights'),
        node('MatMul', 'weights present', 'mixed'),
        node('Transpose', 'mixed', 'y', { perm: [0, 2, 1, 3] }),
      ],
      outputs: ['y', 'present'],
    };
    const folder = await convert(graph, ['--state', 'past=present', '--last', 'y', '--verify']);
    const steps = stepsIn(folder);
    assert.deepEqual(steps.find(({ kernel }) => kernel.startsWith('attention')).shape, [1, 1, 2, 8]);
    const whole = steps.filter(({ shape }) => `${shape}`.includes('length'));
    assert.deepEqual(
      whole.map(({ kernel }) => kernel.split('_')[0]),
      ['concat'],
    );

    const model = await (await importFolder(folder)).load();
    const all = seeded(3)([1, 2, 150, 8]);
    const part = (first, end) => tabulate([1, 2, end - first, 8], ([b, h, s, d]) => at(all, [b, h, first + s, d]));
    for (const [first, end] of [
      [0, 60],
      [60, 61],
      [61, 149],
      [149, 150],
    ]) {
      const y = attend(part(end - 1, end), part(0, end), part(0, end), (product) => product);
      assertOutputs(model.runSync({ x: part(first, end) }), { y: { ...y, dims: [1, 1, 2, 8] } });
    }
    await assert.rejects(model.run({ x: part(0, 0) }), { code: 'BAD_FEED', message: /--last needs/ });
  });

  test('--last reaches into branches, and leaves whole what is needed whole', async () => {
    const branch = (op, name) => ({ nodes: [node(op, 'shifted', name)], outputs: [name] });
    const graph = {
      inputs: [input('x', [2, 'steps']), input('flag', [], 'bool')],
      constants: [longs('one', 1)],
      nodes: [
        node('ReduceSum', 'x one', 'total'),
        node('Add', 'x total', 'shifted'),
        node('If', 'flag', 'y', { then_branch: branch('Neg', 'negated'), else_branch: branch('Relu', 'kept') }),
      ],
      outputs: ['y', 'shifted'],
    };
    const model = await load(graph, ['--last', 'y']);
    const x = tensor([2, 3], [1, 2, 3, 4, 5, 6]);
    const shifted = tensor([2, 3], [7, 8, 9, 19, 20, 21]);
    assertOutputs(model.runSync({ x, flag: { data: [1] } }), { y: tensor([2, 1], [-9, -21]), shifted });
    assertOutputs(model.runSync({ x, flag: { data: [0] } }), { y: tensor([2, 1], [9, 21]), shifted });
  });
});

test('a pair that matches nothing or cannot agree, and a --last that cannot be honoured, are refused by name', async () => {
  const file = writeGraph(LOG);
  const refusals = [
    [['--state', 'passed.*=present.*'], /--state passed\.\*=present\.\*: the model has no input/],
    [['--state', 'past.*=presents.*'], /no output 'presents\.a' \(did you mean 'present\.a'/],
    [['--state', 'past.*=present.a'], /exactly one '\*'/],
    [['--state', 'pick=picked'], /the input 'pick' is int32 \[\], but the output 'picked' is float32 \[batch\]/],
    [['--state', 'total=picked'], /the input 'total' is float32 \[rows, 1\], but the output 'picked'/],
    [['--state', 'past.*=present.*', '--state', 'past.a=present.b'], /'past\.a' is the state of 'present\.a' already/],
    [['--last', 'pickd'], /--last: the model has no output 'pickd' \(did you mean 'picked'/],
    [['--last', 'picked'], /--last: the output 'picked' has no position along axis 1/],
    [['--last', 'sum', '--state', 'total=sum'], /--last: the output 'sum' is a state/],
  ];
  for (const [flags, message] of refusals) {
    const { status, stderr } = await convertModel([file, '-o', join(scratchFolder(), 'out'), ...flags]);
    assert.equal(status, 1, `${flags}`);
    assert.match(stderr, message);
  }
});
