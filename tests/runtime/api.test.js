import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { assertOutputs, tensor } from '../support/tensors.js';
import { loadGraph, sampleFolder } from './folders.js';
import { importFolder, openHost, TARGETS } from './hosts.js';
import { sampleFeeds, sampleOutputs } from './sample.js';

after(closeBrowser);

const loadSample = async (options, flags = ['--threads']) =>
  (await importFolder(await sampleFolder(flags))).load(options);

for (const { name, host: hostName, flags, options } of TARGETS) {
  test(`runs queue, capture their feeds and own their outputs: ${name}`, async (t) => {
    const host = await openHost(t, hostName, await sampleFolder(flags));
    const seen = await host.evaluate(async ({ load, sampleFeeds, sampleOutputs, checkOutputs }, options) => {
      const codeOf = (promise) =>
        promise.then(
          () => 'resolved',
          ({ code }) => code,
        );
      const model = await load(options);
      const batches = [5, 1, 0, 300, 5];
      const runs = batches.map((batch) => {
        const feeds = sampleFeeds(batch);
        const run = model.run(feeds);
        feeds.x.data.fill(NaN);
        feeds.x.dims[0] = 99;
        return run;
      });
      const refused = codeOf(model.run({}));
      const onlyNext = model.run(sampleFeeds(), ['next']);
      const released = model.release();
      const late = codeOf(model.run(sampleFeeds()));
      await Promise.all([released, model.release()]);
      for (const [i, run] of runs.entries()) checkOutputs(await run, sampleOutputs(batches[i]));
      return [await refused, Object.keys(await onlyNext), await late];
    }, options);
    assert.deepEqual(seen, ['BAD_FEED', ['next'], 'RELEASED']);
  });
}

test('metadata follows ONNX Runtime', async () => {
  const model = await loadSample();
  assert.deepEqual(
    [model.inputNames, model.outputNames],
    [
      ['x', 'state'],
      ['y', 'next'],
    ],
  );
  assert.deepEqual(model.inputMetadata[0], { name: 'x', isTensor: true, type: 'float32', shape: ['batch', 16] });
  assert.deepEqual(model.outputMetadata[0], { name: 'y', isTensor: true, type: 'float32', shape: ['batch', 32] });
  assert.deepEqual([model.backend, model.threads, model.notes], ['wasm', 1, []]);
  assert.deepEqual((await model.run(sampleFeeds())).next, tensor([2], [2, 3]));
});

test('a wrong feed names the input and what was expected, and the model stays usable', async () => {
  const model = await loadSample();
  const { x, state } = sampleFeeds();
  const wrong = [
    [undefined, /object of tensors/],
    [{ x }, /"state" \(float32 \[2\]\) is missing/],
    [{ x, state, sate: state }, /no input "sate".*"x","state"/],
    [{ x, state: state.data }, /"state".*needs a tensor/],
    [{ x: { data: x.data }, state }, /"x" \(float32 \[batch, 16\]\).*needs dims/],
    [{ x: { ...x, dims: [16, 3] }, state }, /"x".*given dims \[16, 3\]/],
    [{ x: { ...x, dims: [1.5, 16] }, state }, /"x".*given dims/],
    [{ x: { ...x, dims: [3n, 16n] }, state }, /"x".*array of numbers/],
    [{ x: { ...x, dims: [48] }, state }, /"x".*given dims \[48\]/],
    [{ x: { ...x, dims: [2, 16] }, state }, /"x".*needs 32 elements.*has 48/],
    [{ x: { ...x, type: 'float64' }, state }, /"x".*given type float64/],
    [{ x, state: { data: [1, '2'] } }, /"state".*string 2 at index 1/],
    [{ x, state: { data: [1, 1e300] } }, /"state".*1e\+300 at index 1/],
  ];
  for (const [feeds, message] of wrong) {
    await assert.rejects(model.run(feeds), { code: 'BAD_FEED', message });
    assert.throws(() => model.runSync(feeds), { code: 'BAD_FEED', message });
  }
  await assert.rejects(model.run({ x, state }, ['z']), { code: 'BAD_OPTION', message: /no output "z"/ });
  await assert.rejects(model.run({ x, state }, {}), { code: 'BAD_OPTION' });
  assertOutputs(await model.run({ x, state: { data: [1, 2] } }), sampleOutputs());
});

test('options are checked, and a list of back ends falls through with notes', async () => {
  for (const options of [{ backend: 'cpu' }, { backend: [] }, { threads: 0 }, { threads: '2' }, { prefetched: {} }]) {
    await assert.rejects(loadSample(options), { code: 'BAD_OPTION' });
  }
  await assert.rejects(loadSample({ signal: new AbortController() }), { code: 'BAD_OPTION', message: /AbortSignal/ });
  await assert.rejects(loadSample({ backend: 'webgl' }), { code: 'NOT_CONVERTED', message: /--backend webgl/ });
  await assert.rejects(loadSample({ backend: ['webgl', 'webgpu'] }), { code: 'NO_BACKEND', message: /webgl.*webgpu/s });
  const model = await loadSample({ backend: ['webgpu', 'wasm'] });
  assert.deepEqual([model.backend, model.notes.map(({ code }) => code)], ['wasm', ['NOT_CONVERTED']]);
  assert.throws(() => model.profile(), { code: 'NOT_CONVERTED', message: /--profile/ });
});

test('runSync writes into the given tensors, which may be feeds', async () => {
  const model = await loadSample();
  const feeds = sampleFeeds();
  const y = tensor([3, 32], new Array(96).fill(0));
  for (let i = 0; i < 3; i++) assert.equal(model.runSync(feeds, { y, next: feeds.state }).y, y);
  assertOutputs({ y, next: feeds.state }, { y: sampleOutputs().y, next: tensor([2], [4, 5]) });

  const wrongSize = { next: feeds.state, y: { data: new Float32Array(95) } };
  assert.throws(() => model.runSync(feeds, wrongSize), { code: 'BAD_OPTION', message: /"y".*float32 \[3, 32\]/ });
  assert.throws(() => model.runSync(feeds, { z: y }), { code: 'BAD_OPTION', message: /no output "z"/ });
  const some = model.runSync(feeds, { next: { data: feeds.state.data } });
  assertOutputs(some, { y: sampleOutputs().y, next: tensor([2], [5, 6]) });
  assert.equal(some.next.data, feeds.state.data);
});

test('a feed that needs more than the address space says so', async () => {
  const graph = {
    inputs: [{ name: 'shape', type: 'int64', dims: [2] }],
    nodes: [{ op: 'ConstantOfShape', inputs: ['shape'], outputs: ['zeros'] }],
    outputs: ['zeros'],
  };
  const model = await loadGraph(graph);
  await assert.rejects(model.run({ shape: { data: [40000, 40000] } }), { code: 'OUT_OF_MEMORY', message: /2 GiB/ });
  assertOutputs(await model.run({ shape: { data: [1, 2] } }), { zeros: tensor([1, 2], [0, 0]) });
});

test('profile() gives each step its time and its nodes', async () => {
  const model = await loadSample({ threads: 2 }, ['--profile']);
  assert.deepEqual([model.threads, model.notes[0].code], [1, 'NOT_CONVERTED']);
  for (const batch of [3, 200]) assertOutputs(await model.run(sampleFeeds(batch)), sampleOutputs(batch));
  const entries = model.profile();
  for (const node of ['product', 'count']) {
    const entry = entries.find(({ nodes }) => nodes.some((name) => name.includes(node)));
    assert.ok(entry.kernel && entry.milliseconds > 0 && entry.calls === 2, JSON.stringify(entry));
  }
});
