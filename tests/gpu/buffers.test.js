// The application's own device, and tensors that stay on the GPU.

import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { convert } from '../support/convert.js';
import { tensor } from '../support/tensors.js';
import { ALL, liveObjects, openWatched } from './page.js';

after(closeBrowser);

const VALUES = {
  float32: [1.5, -2, 3e30, 0, 5, 1e-30],
  float16: [1.5, -2, 65504, 0, -Infinity, 0.001],
  int8: [1, -128, 127, 0, -1, 5],
  uint8: [1, 255, 128, 0, 7, 5],
  int16: [1, -32768, 32767, 0, -1, 5],
  uint16: [1, 65535, 32768, 0, 7, 5],
  int32: [1, -(2 ** 31), 2 ** 31 - 1, 0, -1, 5],
  uint32: [1, 2 ** 32 - 1, 2 ** 31, 0, 7, 5],
  int64: [1, -(2 ** 31), 2 ** 31 - 1, 0, -1, 5],
  uint64: [1, 2 ** 32 - 1, 2 ** 31, 0, 7, 5],
  bool: [1, 0, 0, 1, 1, 0],
};
const TYPES = Object.keys(VALUES);
const bytesOf = ({ data }) => [...new Uint8Array(data.buffer)];
const BYTES = Object.fromEntries(TYPES.map((type) => [type, bytesOf(tensor([2, 3], VALUES[type], type))]));

/** Transposes a matrix of each type. */
const TRANSPOSES = await convert(
  {
    inputs: TYPES.map((type) => ({ name: type, type, dims: ['rows', 'columns'] })),
    nodes: TYPES.map((type) => ({ op: 'Transpose', inputs: [type], outputs: [`${type}_out`] })),
    outputs: TYPES.map((type) => `${type}_out`),
  },
  ALL,
);

/** In the page: `own` is a device, and `bufferFeeds(bytes)` gives feeds in buffers of it. */
async function openWithDevice(t, folder = TRANSPOSES) {
  const host = await openWatched(t, folder);
  await host.evaluate(async () => {
    globalThis.newDevice = async () => (await navigator.gpu.requestAdapter()).requestDevice();
    globalThis.own = await newDevice();
    globalThis.bufferOf = (bytes, { device = own, usage = GPUBufferUsage.STORAGE } = {}) => {
      const buffer = device.createBuffer({ size: (bytes.length + 3) & ~3, usage, mappedAtCreation: true });
      new Uint8Array(buffer.getMappedRange()).set(bytes);
      buffer.unmap();
      return buffer;
    };
    globalThis.bufferFeeds = (all) =>
      Object.fromEntries(
        Object.entries(all).map(([type, bytes]) => [
          type,
          { type, dims: [2, 3], location: 'gpu-buffer', gpuBuffer: bufferOf(bytes) },
        ]),
      );
  });
  return host;
}

test("every type goes in and out as a buffer, and what is the caller's outlives the model", async (t) => {
  const host = await openWithDevice(t);
  const seen = await host.evaluate(async ({ load }, all) => {
    const model = await load({ device: own, preferredOutputLocation: 'gpu-buffer' });
    const isOwn = model.device === own;
    globalThis.outputs = await model.run(bufferFeeds(all));
    await model.release();
    const bytes = {};
    for (const [name, output] of Object.entries(outputs))
      bytes[name] = [...new Uint8Array((await output.getData(true)).buffer)];
    return { isOwn, bytes, places: Object.values(outputs).map(({ location }) => location) };
  }, BYTES);
  const transposed = (type) =>
    tensor(
      [3, 2],
      [0, 3, 1, 4, 2, 5].map((k) => VALUES[type][k]),
      type,
    );
  assert.deepEqual(seen, {
    isOwn: true,
    bytes: Object.fromEntries(TYPES.map((type) => [`${type}_out`, bytesOf(transposed(type))])),
    places: TYPES.map(() => 'none'),
  });
  assert.deepEqual(await liveObjects(host), ['GPUDevice', ...TYPES.map(() => 'GPUBuffer')]);
});

test('a buffer of the wrong size, usage or device is refused by name, and the model goes on', async (t) => {
  const host = await openWithDevice(t);
  const outcomes = await host.evaluate(async ({ load }, all) => {
    const model = await load({ device: own });
    const feeds = bufferFeeds(all);
    const run = (type, gpuBuffer) => outcome(model.run({ ...feeds, [type]: { ...feeds[type], gpuBuffer } }));
    const destroyed = bufferOf(all.int8);
    destroyed.destroy();
    return [
      await run('float32', bufferOf(all.float32.slice(4))),
      await run('int16', bufferOf(all.int16, { usage: GPUBufferUsage.VERTEX })),
      await run('int32', bufferOf(all.int32, { device: await newDevice() })),
      await run('int8', destroyed),
      await run('bool', {}),
      await run('int64', bufferOf(all.int64.with(4, 1))),
      await run('float32', feeds.float32.gpuBuffer),
      await outcome((await load({ backend: 'webgl' })).run(feeds)),
      await outcome((await load({ backend: 'wasm' })).run(feeds)),
      await outcome(load({ device: {} })),
      await outcome(load({ device: own, preferredOutputLocation: { nothing: 'gpu-buffer' } })),
    ];
  }, BYTES);
  const expected = [
    /^BAD_FEED: Input "float32" .* 24 bytes, but was given one of 20/,
    /^BAD_FEED: Input "int16" .* STORAGE/,
    /^BAD_FEED: Input "int32" .* another device's/,
    /^BAD_FEED: Input "int8" .* destroyed/,
    /^BAD_FEED: Input "bool" .* GPUBuffer/,
    /^BAD_FEED: Input "int64" .* 32 bits/,
    /^resolved/,
    /^BAD_FEED: Input "float32" .* WebGL can read only/,
    /^BAD_FEED: Input "float32"/,
    /^BAD_OPTION: device must be/,
    /^BAD_OPTION: There is no output "nothing"/,
  ];
  for (const [k, pattern] of expected.entries()) assert.match(outcomes[k], pattern);
});

test("two models share a device, keep out of the application's errors, and don't replace it when it is lost", async (t) => {
  const host = await openWithDevice(t, null);
  const [own, lost] = await host.evaluate(async ({ load, sampleFeeds, sampleOutputs, checkOutputs }) => {
    const models = await Promise.all([load({ device: own }), load({ device: own })]);
    const runs = models.map((model, k) => model.run(sampleFeeds(k + 2)));
    await new Promise((resume) => setTimeout(resume));
    const reported = new Promise((done) => own.addEventListener('uncapturederror', done));
    own.createBuffer({ size: 4, usage: 0 });
    for (const [k, run] of runs.entries()) checkOutputs(await run, sampleOutputs(k + 2));
    const { error } = await reported;
    own.destroy();
    await own.lost;
    return [
      error.constructor.name,
      [await outcome(models[0].run(sampleFeeds())), await outcome(models[0].run(sampleFeeds()))],
    ];
  });
  assert.equal(own, 'GPUValidationError');
  for (const message of lost) assert.match(message, /^DEVICE_LOST/);
});

for (const [backend, location] of Object.entries({ wasm: 'cpu', webgl: 'texture', webgpu: 'gpu-buffer' })) {
  test(`on ${backend}, an output is fed again where it lies`, async (t) => {
    const host = await openWatched(t);
    const seen = await host.evaluate(async ({ load, sampleFeeds }, backend) => {
      const model = await load({ backend, preferredOutputLocation: { next: 'gpu-buffer' } });
      gpu.calls = {};
      const first = (await model.run(sampleFeeds(), ['next'])).next;
      const second = (await model.run({ ...sampleFeeds(), state: first }, ['next'])).next;
      const readBacks = gpu.calls.mapAsync ?? gpu.calls.readPixels ?? 0;
      const { y, next } = await model.run({ ...sampleFeeds(), state: second });
      const places = [first.location, y.location];
      const reads = [first.getData(), second.getData(true), next.getData(true)];
      first.dispose();
      first.dispose();
      const values = (await Promise.all(reads)).map(String);
      const disposed = await outcome(model.run({ ...sampleFeeds(), state: first }));
      const unread = (await model.run(sampleFeeds(), ['next'])).next;
      const last = unread.getData().catch(({ code }) => code);
      unread.dispose();
      await model.release();
      // A read that is under way must settle too.
      return { readBacks, places, values, disposed, last: String(await last) };
    }, backend);
    const { disposed, last, ...rest } = seen;
    assert.match(last, /^(2,3|DEVICE_LOST)$/);
    assert.deepEqual(rest, { readBacks: 0, places: [location, 'cpu'], values: ['2,3', '3,4', '4,5'] });
    assert.match(disposed, backend === 'wasm' ? /resolved/ : /^BAD_FEED: Input "state" .*disposed/);
    assert.deepEqual(await liveObjects(host), []);
  });
}
