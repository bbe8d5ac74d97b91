// What the WebGL and WebGPU runners do besides computing: loading, falling back, recovering and freeing.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { sampleFolder } from '../runtime/folders.js';
import { openHost } from '../runtime/hosts.js';
import { sampleGraph } from '../runtime/sample.js';
import { closeBrowser } from '../support/browser.js';
import { convert, convertModel, writeGraph } from '../support/convert.js';
import { openModel } from '../support/session.js';
import { ALL, liveObjects, openWatched } from './page.js';
import { limitGpu } from './watch.js';

after(closeBrowser);

const downloads = (host) => host.server.requests.filter((path) => /\.(bin|wasm)$/.test(path)).sort();

for (const backend of ['webgl', 'webgpu']) {
  describe(backend, () => {
    test('a warm run makes nothing, a new shape compiles nothing, and release frees all', async (t) => {
      const host = await openWatched(t);
      const [warm, reshaped] = await host.evaluate(
        async ({ load, sampleFeeds, sampleOutputs, checkOutputs }, backend) => {
          globalThis.model = await load({ backend });
          const callsOfRun = async (batch) => {
            gpu.calls = {};
            checkOutputs(await model.run(sampleFeeds(batch)), sampleOutputs(batch));
            return gpu.calls;
          };
          await callsOfRun(5);
          return [await callsOfRun(5), await callsOfRun(301)];
        },
        backend,
      );
      const made = Object.keys(warm).filter((name) => /^create|Storage|^bufferData/.test(name));
      // WebGL's buffer for reading back gets new storage each time, or Chromium warns.
      assert.deepEqual(made, backend === 'webgl' ? ['bufferData'] : ['createCommandEncoder']);
      const perRun =
        backend === 'webgl'
          ? ['drawArrays', 'fenceSync', 'getBufferSubData']
          : ['dispatchWorkgroups', 'submit', 'mapAsync'];
      assert.deepEqual(
        perRun.map((name) => warm[name]),
        [2, 1, 1],
      );
      assert.deepEqual(
        Object.keys(reshaped).filter(
          (name) => /Shader|Pipeline|(create|link)Program/.test(name) && name !== 'setPipeline',
        ),
        [],
      );
      assert.deepEqual(downloads(host), [`/${backend}-shaders.bin`, `/${backend}-weights.bin`]);
      assert.notDeepEqual(await liveObjects(host), []);
      await host.evaluate(() => model.release());
      assert.deepEqual(await liveObjects(host), []);
    });

    test('a loss rejects the run in flight, and the next run recovers without a download', async (t) => {
      const host = await openWatched(t);
      const interrupted = await host.evaluate(async ({ load, sampleFeeds, sampleOutputs, checkOutputs }, backend) => {
        const model = await load({ backend });
        const [owner, name] = backend === 'webgl' ? [WebGL2RenderingContext, 'flush'] : [GPUQueue, 'submit'];
        const send = owner.prototype[name];
        owner.prototype[name] = function (...args) {
          owner.prototype[name] = send;
          send.apply(this, args);
          queueMicrotask(gpu.lose);
        };
        const [first, queued] = [outcome(model.run(sampleFeeds())), model.run(sampleFeeds(9))];
        checkOutputs(await queued, sampleOutputs(9));
        // Between runs, a loss costs no run.
        gpu.lose();
        await new Promise((resume) => setTimeout(resume, 100));
        checkOutputs(await model.run(sampleFeeds(9)), sampleOutputs(9));
        await model.release();
        return first;
      }, backend);
      assert.match(interrupted, /^DEVICE_LOST: .* was lost/);
      assert.equal(downloads(host).length, 2);
      assert.deepEqual(await liveObjects(host), []);
    });

    test("an error of the API's rejects one run", async (t) => {
      const host = await openWatched(t);
      const failed = await host.evaluate(async ({ load, sampleFeeds, sampleOutputs, checkOutputs }, backend) => {
        const model = await load({ backend });
        const [owner, name, ...bad] =
          backend === 'webgl'
            ? [WebGL2RenderingContext, 'drawArrays', 0, -1, 3]
            : [GPUComputePassEncoder, 'dispatchWorkgroups', 2 ** 30];
        const launch = owner.prototype[name];
        owner.prototype[name] = function () {
          owner.prototype[name] = launch;
          launch.apply(this, bad);
        };
        const first = await outcome(model.run(sampleFeeds()));
        checkOutputs(await model.run(sampleFeeds()), sampleOutputs());
        return first;
      }, backend);
      assert.match(failed, /^RUN_FAILED: Web\w+ reported (an )?error/);
    });

    test('small limits are kept, and a tensor that passes them is named', async (t) => {
      const host = await openWatched(t);
      await host.evaluate(limitGpu, { side: 64, bufferBytes: 65536, workgroups: 5 });
      const refused = await host.evaluate(async ({ load, sampleFeeds, sampleOutputs, checkOutputs }, backend) => {
        const model = await load({ backend });
        const tooLarge = await outcome(model.run(sampleFeeds(1025)));
        for (const batch of [512, 1, 333]) checkOutputs(await model.run(sampleFeeds(batch)), sampleOutputs(batch));
        return tooLarge;
      }, backend);
      assert.match(refused, /^OUT_OF_MEMORY: This GPU can't hold '[xy]' \(float32 \[1025, \d+\]\): its limit is/);
    });

    test('runs in a worker', async (t) => {
      const folder = await sampleFolder(ALL);
      writeFileSync(
        join(folder, 'try.js'),
        `import { load } from './index.js'; import { exercise } from './sample.js';
         onmessage = ({ data }) => exercise(load(data)).catch(String).then(postMessage);`,
      );
      const host = await openHost(t, 'chromium', folder);
      const facts = await host.evaluate((_, backend) => {
        const worker = new Worker('/try.js', { type: 'module' });
        worker.postMessage({ backend });
        return new Promise((done) => worker.addEventListener('message', ({ data }) => done(data)));
      }, backend);
      assert.deepEqual(facts, { backend, threads: 1, notes: [] });
    });

    test('a load that is aborted, or gets a wrong file, frees all', async (t) => {
      const host = await openWatched(t);
      const [aborted, swapped] = await host.evaluate(async ({ load }, backend) => {
        const control = new AbortController();
        return [
          await outcome(load({ backend, signal: control.signal, onProgress: () => control.abort() })),
          await outcome(load({ backend, fetch: (url) => fetch(url.replace(/\w+-weights/, 'weights')) })),
        ];
      }, backend);
      assert.match(aborted, /^ABORTED/);
      assert.match(swapped, /^FILE_MISMATCH: web\w+-weights.bin/);
      assert.deepEqual(await liveObjects(host), []);
    });

    test('--profile, --inline and --emit-source', async (t) => {
      const folder = await convert(sampleGraph(), ['--backend', backend, '--profile', '--inline', '--emit-source']);
      const host = await openWatched(t, folder);
      const profiles = await host.evaluate(async ({ load, sampleFeeds, sampleOutputs, checkOutputs }) => {
        const measure = async () => {
          const model = await load();
          for (let run = 0; run < 2; run++) checkOutputs(await model.run(sampleFeeds(2000)), sampleOutputs(2000));
          return model.profile();
        };
        const first = await measure();
        GPUSupportedFeatures.prototype.has = () => false;
        return [first, await measure()];
      });
      for (const profile of profiles) {
        assert.deepEqual(
          profile.map(({ kernel, calls }) => [kernel.split('_')[0], calls]),
          [
            ['product', 2],
            ['map', 2],
          ],
        );
        assert.match(`${profile[0].nodes}`, /product.*activation/);
        assert.ok(profile[0].milliseconds > 0);
      }
      assert.deepEqual(downloads(host), []);
      const sources = join(folder, 'source', backend);
      const product = readdirSync(sources).find((name) => name.startsWith(profiles[0][0].kernel));
      assert.match(readFileSync(join(sources, product), 'utf8'), /\/\/ product_\w+: .*MatMul or Conv/);
    });
  });
}

describe('falling back', () => {
  const withoutWebGpu = () => {
    GPU.prototype.requestAdapter = async () => null;
  };
  const obstacles = {
    'WebGL 2 is not available': () => {
      for (const { prototype } of [OffscreenCanvas, HTMLCanvasElement]) prototype.getContext = () => null;
    },
    'no float render targets': () => {
      const { getExtension } = WebGL2RenderingContext.prototype;
      WebGL2RenderingContext.prototype.getExtension = function (name) {
        return name === 'EXT_color_buffer_float' ? null : getExtension.call(this, name);
      };
    },
    'failed a self-test': () => {
      const { drawBuffers } = WebGL2RenderingContext.prototype;
      WebGL2RenderingContext.prototype.drawBuffers = function (attachments) {
        drawBuffers.call(this, attachments.with(1, this.NONE));
      };
    },
  };
  const loadAndCheck = async ({ load, sampleFeeds, sampleOutputs, checkOutputs }) => {
    const model = await load();
    checkOutputs(await model.run(sampleFeeds()), sampleOutputs());
    return { backend: model.backend, notes: model.notes.map(({ code, message }) => `${code} ${message}`).join('\n') };
  };

  test('to WebGL, also on a plain canvas', async (t) => {
    const host = await openWatched(t);
    await host.evaluate(withoutWebGpu);
    await host.evaluate(() => delete globalThis.OffscreenCanvas);
    assert.deepEqual(await host.evaluate(loadAndCheck), {
      backend: 'webgl',
      notes: 'UNSUPPORTED webgpu: WebGPU has no adapter here',
    });
    assert.deepEqual(downloads(host), ['/webgl-shaders.bin', '/webgl-weights.bin']);
  });

  for (const [reason, obstruct] of Object.entries(obstacles)) {
    test(`to wasm: ${reason}`, async (t) => {
      const host = await openWatched(t);
      await host.evaluate(withoutWebGpu);
      await host.evaluate(obstruct);
      const { backend, notes } = await host.evaluate(loadAndCheck);
      assert.equal(backend, 'wasm');
      assert.match(notes, new RegExp(`^UNSUPPORTED webgpu: .*\nUNSUPPORTED webgl: .*${reason}`));
      assert.deepEqual(downloads(host), ['/relaxed.wasm', '/weights.bin']);
      assert.deepEqual(await liveObjects(host), []);
    });
  }

  test("to wasm: the weights don't fit", async (t) => {
    const host = await openWatched(t);
    await host.evaluate(limitGpu, { side: 8, bufferBytes: 1024, workgroups: 65535 });
    const { backend, notes } = await host.evaluate(loadAndCheck);
    assert.equal(backend, 'wasm');
    assert.equal(notes.match(/^OUT_OF_MEMORY .*can't hold a constant of .* \(float32 \[16, 32\]\)/gm).length, 2);
    assert.deepEqual(await liveObjects(host), []);
  });
});

test('WebGPU makes no buffer or bind group for a shape that fits what it has', async (t) => {
  const host = await openWatched(t);
  const made = await host.evaluate(async ({ load, sampleFeeds, sampleOutputs, checkOutputs }) => {
    const model = await load({ backend: 'webgpu' });
    const run = async (batch) => checkOutputs(await model.run(sampleFeeds(batch)), sampleOutputs(batch));
    for (const batch of [20, 21]) await run(batch);
    gpu.calls = {};
    for (const batch of [22, 5, 30, 21]) await run(batch);
    return Object.keys(gpu.calls).filter((name) => name.startsWith('create'));
  });
  assert.deepEqual(made, ['createCommandEncoder']);
});

test('WebGPU names the output that no longer fits the read-back', async (t) => {
  const nodes = ['Neg', 'Abs', 'Relu'].map((op) => ({ op, inputs: ['x'], outputs: [op] }));
  const graph = { inputs: [{ name: 'x', type: 'float32', dims: ['n'] }], nodes, outputs: ['Neg', 'Abs', 'Relu'] };
  const model = await openModel(await convert(graph, ['--backend', 'webgpu']), { host: 'chromium' });
  t.after(model.release);
  await model.page.evaluate(() =>
    Object.defineProperty(GPUSupportedLimits.prototype, 'maxBufferSize', { value: 4096 }),
  );
  const ones = (length) => ({ x: { dims: [length], data: new Float32Array(length).fill(1) } });
  await assert.rejects(model.run(ones(400)), { code: 'OUT_OF_MEMORY', message: /'Relu'.*all outputs together/ });
  assert.deepEqual([...(await model.run(ones(2))).Neg.data], [-1, -1]);
});

test('--inspect and a conversion name the nodes that a GPU lacks', async () => {
  const model = writeGraph({
    inputs: [
      { name: 'x', type: 'float32', dims: [5] },
      { name: 'd', type: 'float64', dims: [5] },
    ],
    nodes: [
      { op: 'NonZero', name: 'finder', inputs: ['x'], outputs: ['found'] },
      { op: 'Sqrt', name: 'precise', inputs: ['d'], outputs: ['root'] },
    ],
    outputs: ['found', 'root'],
  });
  const { lacks } = JSON.parse((await convertModel([model, '--inspect', '--json'])).stdout);
  for (const backend of ['webgl', 'webgpu']) {
    const reasons = /^(?!.*finder).*precise.* float64/s;
    assert.match(`${lacks[backend]}`, reasons);
    await assert.rejects(convert(model, ['--backend', backend]), { status: 1, message: reasons });
  }
});

test('--verify runs both', async () => {
  const { status, stdout, stderr } = await convertModel([
    writeGraph(sampleGraph()),
    '-o',
    join(await sampleFolder(ALL), '../verified'),
    '--backend',
    'webgl,webgpu',
    '--verify',
  ]);
  assert.equal(status, 0, stderr);
  assert.match(stdout, /webgl.*webgpu/s);
});
