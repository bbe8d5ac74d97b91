// --shard, load({ cache }) and in-worker.js.

import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { closeBrowser } from '../support/browser.js';
import { convert, convertModel, runProgram, scratchFolder, writeGraph } from '../support/convert.js';
import { importFolder, openHost } from './hosts.js';

after(closeBrowser);

const SIZE = 1000;

/** Adds a ramp of 4,000 bytes to its input, and keeps the sum as its state. */
const rampGraph = (step) => ({
  inputs: ['x', 'total'].map((name) => ({ name, type: 'float32', dims: [SIZE] })),
  constants: [
    { name: 'ramp', type: 'float32', dims: [SIZE], data: Array.from({ length: SIZE }, (_, k) => k * step + 0.1) },
  ],
  nodes: [
    { op: 'Add', inputs: ['x', 'ramp'], outputs: ['y'] },
    { op: 'Add', inputs: ['x', 'total'], outputs: ['sum'] },
  ],
  outputs: ['y', 'sum'],
});
const ramp = (step) => rampGraph(step).constants[0].data.map(Math.fround);
// An odd size puts shards at places that are not aligned.
const FLAGS = ['--state', 'total=sum', '--shard', '0.001501', '--backend', 'wasm,webgl', '--threads', '--profile'];
const [folder, otherFolder] = await Promise.all([1, 2].map((step) => convert(rampGraph(step), FLAGS)));
const shardsOf = (place) => readdirSync(place).filter((name) => /^weights-.*\.bin$/.test(name));

function copyOf(place) {
  const copy = scratchFolder();
  cpSync(place, copy, { recursive: true });
  return copy;
}

/** Runs in the host. */
async function runOnce({ load }, options) {
  const progress = [];
  const model = await load({ ...options, onProgress: (step) => progress.push(step) });
  const { y } = await model.run({ x: { data: new Float32Array(1000) } });
  await model.release();
  const { loaded, total } = progress.at(-1);
  return { y: [...y.data], notes: model.notes.map(({ code }) => code), isComplete: loaded === total };
}
const ran = (step, notes = []) => ({ y: ramp(step), notes, isComplete: true });

describe('--shard', () => {
  test('no file of weights is larger, and each back end puts them together', async (t) => {
    const sizes = readdirSync(folder).flatMap((name) =>
      name.includes('weights') ? [statSync(join(folder, name)).size] : [],
    );
    assert.equal(Math.max(...sizes), 1501);
    assert.equal(shardsOf(folder).length, 3);
    assert.deepEqual(await runOnce(await importFolder(folder)), ran(1));
    const host = await openHost(t, 'chromium', folder);
    for (const options of [{}, { threads: 2 }, { backend: 'webgl' }])
      assert.deepEqual(await host.evaluate(runOnce, options), ran(1));
  });

  test('prefetch() gets all shards, and `weights` stands for all of them', async () => {
    const index = await importFolder(folder);
    assert.deepEqual(await runOnce(index, { prefetched: await index.prefetch() }), ran(1));
    const weights = Buffer.concat(shardsOf(folder).map((name) => readFileSync(join(folder, name))));
    assert.deepEqual(await runOnce(index, { weights }), ran(1));
  });

  test("a shard that is cut off or missing is named, and another conversion's can't take its place", async () => {
    const copy = copyOf(folder);
    const shard = shardsOf(copy)[1];
    const { load } = await importFolder(copy);
    truncateSync(join(copy, shard), 100);
    await assert.rejects(load({ backend: 'wasm' }), { code: 'FILE_CUT_OFF', message: new RegExp(shard) });
    rmSync(join(copy, shard));
    await assert.rejects(load({ backend: 'wasm' }), { code: 'DOWNLOAD_FAILED', message: new RegExp(shard) });
    assert.ok(shardsOf(otherFolder).every((name) => !shardsOf(folder).includes(name)));
  });

  test('weights that fit stay in weights.bin, and a wrong size is wrong usage', async () => {
    assert.ok(
      readdirSync(await convert(rampGraph(1), ['--shard', '1', '--backend', 'webgl'])).includes('webgl-weights.bin'),
    );
    for (const flags of [['0'], ['-1'], ['nan'], ['25MB'], ['1', '--inline']]) {
      const { status, stderr } = await convertModel([
        writeGraph(rampGraph(1)),
        '-o',
        scratchFolder(),
        '--shard',
        ...flags,
      ]);
      assert.equal(status, 2);
      assert.match(stderr, /--shard/);
    }
  });
});

describe('load({ cache: true })', () => {
  const downloads = ({ server }) => server.requests.splice(0).filter((path) => /\.(bin|wasm)$/.test(path)).length;

  for (const backend of ['wasm', 'webgl']) {
    test(`a second load on ${backend} downloads nothing, but a new conversion at the same address does`, async (t) => {
      const site = copyOf(folder);
      const host = await openHost(t, 'chromium', site);
      const options = { backend, cache: true };
      assert.deepEqual(await host.evaluate(runOnce, options), ran(1));
      const first = downloads(host);
      assert.ok(first >= 4);
      assert.deepEqual(await host.evaluate(runOnce, options), ran(1));
      assert.equal(downloads(host), 0);

      cpSync(otherFolder, site, { recursive: true });
      await host.page.evaluate(async () => Object.assign(globalThis.scope, await import('/index.js?again')));
      assert.deepEqual(await host.evaluate(runOnce, options), ran(2));
      assert.equal(downloads(host), first);
    });
  }

  test('a stored file that is damaged is downloaded again, and a wrong one is not kept', async (t) => {
    const site = copyOf(folder);
    const host = await openHost(t, 'chromium', site);
    const options = { backend: 'wasm', cache: true };
    cpSync(join(otherFolder, 'relaxed.wasm'), join(site, 'relaxed.wasm'));
    await assert.rejects(host.evaluate(runOnce, options), /same conversion/);
    cpSync(folder, site, { recursive: true });
    assert.deepEqual(await host.evaluate(runOnce, options), ran(1));
    await host.page.evaluate(async () => {
      const storage = await caches.open('netkiln');
      for (const request of await storage.keys()) await storage.put(request, new Response('damaged'));
    });
    assert.deepEqual(await host.evaluate(runOnce, options), ran(1));
    downloads(host);
    assert.deepEqual(await host.evaluate(runOnce, options), ran(1));
    assert.equal(downloads(host), 0);
  });

  test('a damaged module is not kept, and a failed load stops storing at once', async (t) => {
    const site = copyOf(folder);
    let stalls = false;
    const intercept = (path, response) => stalls && path.endsWith('-0.bin') && (response.write('\0') || true);
    const host = await openHost(t, 'chromium', site, { intercept });
    const options = { backend: 'wasm', cache: true };
    const module = join(site, 'relaxed.wasm');
    writeFileSync(module, readFileSync(module).fill(255, 8, 200));
    await assert.rejects(host.evaluate(runOnce, options), /relaxed\.wasm/);
    stalls = true;
    await assert.rejects(host.evaluate(runOnce, options), /relaxed\.wasm/);
    stalls = false;
    cpSync(folder, site, { recursive: true });
    assert.deepEqual(await host.evaluate(runOnce, options), ran(1));
  });

  test('where the storage is full or missing, the model loads and a note says so', async (t) => {
    const host = await openHost(t, 'chromium', folder);
    const devtools = await host.page.context().newCDPSession(host.page);
    await devtools.send('Storage.overrideQuotaForOrigin', { origin: new URL(host.server.url).origin, quotaSize: 1000 });
    assert.deepEqual(await host.evaluate(runOnce, { cache: true }), ran(1, ['NOT_CACHED']));
    assert.deepEqual(await runOnce(await importFolder(folder), { cache: true }), ran(1, ['NOT_CACHED']));
  });
});

/** Runs in the host. */
async function useWorker(_, url) {
  const { load } = await import(url);
  const codeOf = (promise) =>
    promise.then(
      () => 'no error',
      ({ code }) => code,
    );
  const model = await load({ threads: 2 });
  const data = new Float32Array(1000).fill(1);
  const total = async () => (await model.run({ x: { data } }, ['sum'])).sum.data[0];
  const first = total();
  data.fill(2);
  const [one, three, , two] = await Promise.all([first, total(), model.reset(), total()]);
  const seen = {
    sums: [one, three, two, data.length],
    facts: [model.backend, model.threads, model.inputNames, model.outputMetadata[0].shape],
    isProfiled: (await model.profile()).length > 0,
    codes: [await codeOf(model.run({})), await codeOf(model.run({ x: { data: [() => 1] } }))],
  };
  const queued = total();
  await Promise.all([model.release(), model.release()]);
  const aborter = new AbortController();
  const aborted = load({ signal: aborter.signal, onProgress: () => aborter.abort(), fetch: () => new Response('\0') });
  const failed = load({ backend: 'wasm', fetch: () => new Response(null, { status: 404 }) });
  seen.codes.push(...(await Promise.all([total(), aborted, failed, load({ backend: 'cuda' })].map(codeOf))));
  return { ...seen, queued: await queued };
}

/** Chromium gives a busy worker two seconds before it ends it. */
async function assertNoWorker(host) {
  for (let tries = 0; tries < 200 && (await host.usage()).workers > 0; tries++) await sleep(100);
  assert.equal((await host.usage()).workers, 0);
}

describe('in-worker.js', () => {
  for (const name of ['node', 'chromium']) {
    test(`in ${name} it has the asynchronous API, and leaves no worker`, async (t) => {
      const host = await openHost(t, name, folder);
      assert.deepEqual(
        await host.evaluate(useWorker, name === 'node' ? join(folder, 'in-worker.js') : '/in-worker.js'),
        {
          sums: [1, 3, 2, SIZE],
          facts: ['wasm', 2, ['x', 'total'], [SIZE]],
          isProfiled: true,
          codes: ['BAD_FEED', 'BAD_FEED', 'RELEASED', 'ABORTED', 'DOWNLOAD_FAILED', 'BAD_OPTION'],
          queued: 4,
        },
      );
      await assertNoWorker(host);
    });
  }

  test('many short lives with threads leave no worker in Chromium', async (t) => {
    const host = await openHost(t, 'chromium', folder);
    await host.evaluate(async () => {
      const { load } = await import('/in-worker.js');
      for (let life = 0; life < 40; life++) await (await load({ threads: 2 })).release();
    });
    await assertNoWorker(host);
  });

  test('a load with threads that fails or is aborted has its threads end first', async (t) => {
    const host = await openHost(t, 'chromium', folder);
    let thread;
    await host.page.exposeFunction('threadStarted', () => thread.then(() => {}));
    for (const code of ['ABORTED', 'DOWNLOAD_FAILED', 'BAD_OPTION']) {
      thread = host.page.waitForEvent('worker', (worker) => worker.url().endsWith('/worker.js'));
      const threadEnded = thread.then((worker) => worker.waitForEvent('close'));
      const outcome = await host.evaluate(async (_, code) => {
        const { load } = await import('/in-worker.js');
        // The model's worker is kept until the test has seen its thread end.
        const { terminate } = Worker.prototype;
        globalThis.terminated = new Promise((done) => {
          Worker.prototype.terminate = function () {
            Worker.prototype.terminate = terminate;
            done(() => this.terminate());
          };
        });
        const aborter = new AbortController();
        const options = {
          backend: 'wasm',
          threads: 2,
          signal: aborter.signal,
          async fetch(url) {
            await globalThis.threadStarted();
            if (code === 'ABORTED') aborter.abort();
            return fetch(code === 'DOWNLOAD_FAILED' ? '/missing' : url);
          },
          onProgress() {
            if (code === 'BAD_OPTION') throw new Error('no');
          },
        };
        return load(options).catch((error) => error.code);
      }, code);
      assert.equal(outcome, code);
      await threadEnded;
      await host.page.evaluate(async () => (await globalThis.terminated)());
      await assertNoWorker(host);
    }
  });

  test("the page's fetch, the cache and the GPU work from there, and a missing worker is named", async (t) => {
    const site = copyOf(folder);
    const host = await openHost(t, 'chromium', site);
    await host.page.evaluate(async () => {
      const { load } = await import('/in-worker.js');
      globalThis.fetched = 0;
      globalThis.scope.load = (options) => load({ ...options, fetch: (url) => ++globalThis.fetched && fetch(url) });
    });
    for (let visit = 0; visit < 2; visit++) assert.deepEqual(await host.evaluate(runOnce, { cache: true }), ran(1));
    assert.equal(await host.page.evaluate(() => globalThis.fetched), 4);
    assert.deepEqual(await host.evaluate(runOnce, { backend: 'webgl' }), ran(1));
    rmSync(join(site, 'model-worker.js'));
    await assert.rejects(host.evaluate(runOnce, {}), /model-worker\.js did not load/);
  });

  test("a Buffer that is fed stays the caller's", async () => {
    const model = await (await importFolder(folder, 'in-worker.js')).load();
    for (const data of [Buffer.alloc(SIZE, 3), Buffer.from('\x03'.repeat(SIZE))]) {
      const { y } = await model.run({ x: { data } });
      assert.deepEqual([data.length, y.data[0]], [SIZE, Math.fround(3.1)]);
    }
    await model.release();
  });

  test("a model that is never released doesn't keep Node alive", async () => {
    const script = 'const model = await (await import(process.argv[1])).load(); console.log(model.backend)';
    const result = await runProgram(process.execPath, [
      '--input-type=module',
      '-e',
      script,
      join(folder, 'in-worker.js'),
    ]);
    assert.deepEqual(result, { status: 0, stdout: 'wasm\n', stderr: '' });
  });
});
