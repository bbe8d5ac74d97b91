// Which back end and adapter a model gets.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { sampleFolder } from '../runtime/folders.js';
import { closeBrowser } from '../support/browser.js';
import { convertModel, scratchFolder, writeGraph } from '../support/convert.js';
import { liveObjects, openWatched } from './page.js';

after(closeBrowser);

const loadAndCheck = async ({ load, sampleFeeds, sampleOutputs, checkOutputs }, options) => {
  const model = await load(options);
  checkOutputs(await model.run(sampleFeeds()), sampleOutputs());
  const { backend, notes } = model;
  await model.release();
  return [backend, ...notes.map(({ code, message }) => `${code} ${message}`)];
};

test('--backend auto passes over an emulated GPU, unless it is asked for', async (t) => {
  const host = await openWatched(t, await sampleFolder(['--backend', 'auto']));
  assert.match(
    (await host.evaluate(loadAndCheck)).join('\n'),
    /^wasm\nUNSUPPORTED webgpu: .*software \(.*swiftshader.*\nUNSUPPORTED webgl: .*software \(SwiftShader/,
  );
  assert.deepEqual(
    host.server.requests.filter((path) => /webg/.test(path)),
    [],
  );
  assert.deepEqual(await liveObjects(host), []);
  assert.deepEqual(await host.evaluate(loadAndCheck, { backend: ['webgl', 'wasm'] }), ['webgl']);

  await host.evaluate(() => Object.defineProperty(GPUAdapter.prototype, 'info', { value: { vendor: 'amd' } }) && 0);
  assert.deepEqual(await host.evaluate(loadAndCheck), ['webgpu']);
});

test('--backend auto leaves out the back ends that lack something, and names the node', async () => {
  const model = writeGraph({
    inputs: [{ name: 'x', type: 'float64', dims: [5] }],
    nodes: [{ op: 'Sqrt', name: 'precise', inputs: ['x'], outputs: ['y'] }],
    outputs: ['y'],
  });
  const flags = [model, '-o', join(scratchFolder(), 'out'), '--json', '--verify', '--backend'];
  const { status, stdout, stderr } = await convertModel([...flags, 'auto']);
  assert.deepEqual([status, Object.keys(JSON.parse(stdout).backends)], [0, ['wasm']]);
  assert.match(stderr, /warning: .*leaves out webgpu.*precise.*float64.*warning: .*leaves out webgl.*precise/s);
  assert.match((await convertModel([...flags, 'auto,wasm'])).stderr, /auto stands alone/);
});

test('WebGPU runs in compatibility mode where there is no other', async (t) => {
  const host = await openWatched(t);
  await host.evaluate(() => {
    const { requestAdapter } = GPU.prototype;
    GPU.prototype.requestAdapter = async function (options) {
      return options?.featureLevel === 'compatibility' ? requestAdapter.call(this, options) : null;
    };
  });
  assert.deepEqual(await host.evaluate(loadAndCheck), ['webgpu']);
});

test('Firefox, which notices finished work only when more is submitted, is given more', async (t) => {
  const host = await openWatched(t);
  await host.evaluate(() => {
    Object.defineProperty(navigator, 'userAgent', { value: 'Gecko/20100101 Firefox/150.0' });
    const [{ mapAsync }, { submit }] = [GPUBuffer.prototype, GPUQueue.prototype];
    let notice;
    GPUBuffer.prototype.mapAsync = async function (...args) {
      await mapAsync.apply(this, args);
      await new Promise((resume) => {
        notice = resume;
      });
    };
    GPUQueue.prototype.submit = function (commands) {
      notice?.();
      submit.call(this, commands);
    };
  });
  assert.deepEqual(await host.evaluate(loadAndCheck), ['webgpu']);
  const idle = await host.evaluate(async () => {
    gpu.calls = {};
    await new Promise((resume) => setTimeout(resume, 50));
    return gpu.calls;
  });
  assert.deepEqual(idle, {});
});
