import assert from 'node:assert/strict';
import { appendFileSync, cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { closeBrowser } from '../support/browser.js';
import { convert, runProgram, scratchFolder } from '../support/convert.js';
import { sampleFolder } from './folders.js';
import { importFolder, openHost } from './hosts.js';
import { exercise, sampleFeeds, sampleGraph } from './sample.js';

after(closeBrowser);

const folder = await sampleFolder(['--threads']);
const { load, prefetch } = await importFolder(folder);
const alone = (code) => ({ backend: 'wasm', threads: 1, notes: [code] });
const onThree = { backend: 'wasm', threads: 3, notes: [] };
const exerciseThree = ({ load, exercise }) => exercise(load({ threads: 3 }));

test('threads work in Node, in both SIMD builds and from prefetched files', async () => {
  const prefetched = await prefetch({ threads: 3 });
  for (const options of [{}, { relaxedSimd: false }, { prefetched, fetch: assert.fail }]) {
    assert.deepEqual(await exercise(load({ threads: 3, ...options })), onThree);
  }
  assert.deepEqual(await exercise(load({ threads: 3, prefetched: await prefetch() })), alone('UNSUPPORTED'));
});

const PAGES = {
  'an isolated page': [{}, onThree],
  'a page without isolation': [{ isolated: false }, alone('NOT_ISOLATED')],
  'a page that lacks worker.js': [
    { intercept: (path, response) => path === '/worker.js' && response.writeHead(404).end() },
    alone('WORKER_FAILED'),
  ],
  'a page that forbids workers': [
    { headers: { 'Content-Security-Policy': "worker-src 'none'" } },
    alone('WORKER_FAILED'),
  ],
};

for (const [page, [serverOptions, expected]] of Object.entries(PAGES)) {
  test(`the main thread of ${page} runs on ${expected.threads}`, async (t) => {
    const host = await openHost(t, 'chromium', folder, serverOptions);
    assert.deepEqual(await host.evaluate(exerciseThree), expected);
  });
}

for (const name of ['node', 'chromium']) {
  test(`in ${name}, a load takes over the shared memory that was released, with no collection between`, async (t) => {
    const host = await openHost(t, name, await convert(sampleGraph(), ['--threads', '--state', 'state=next']));
    const outcome = await host.evaluate(async ({ load, sampleFeeds, sampleOutputs, checkOutputs }) => {
      const { Memory } = WebAssembly;
      // Holding them all stands for a collector that never comes.
      const memories = [];
      WebAssembly.Memory = new Proxy(Memory, {
        construct: (_, args) => memories[memories.push(new Memory(...args)) - 1],
      });
      const counts = [];
      for (const threads of [3, 2, 3, 2, 3]) {
        const model = await load({ threads });
        const { y, next } = await model.run({ x: sampleFeeds(4099).x }, ['y', 'next']);
        checkOutputs({ y }, { y: sampleOutputs(4099).y });
        counts.push([model.threads, next.data[0]]);
        await model.release();
      }
      for (let k = 0; k < 2; k++) {
        // The workers are at work long before these weights fail to come.
        const weights = new ReadableStream();
        await load({ threads: 2, weights, signal: AbortSignal.timeout(1500) }).catch(({ code }) => counts.push(code));
      }
      const together = await Promise.all([load({ threads: 2 }), load({ threads: 2 })]);
      await Promise.all(together.map((model) => model.release()));
      WebAssembly.Memory = Memory;
      return { counts, memories: memories.length };
    });
    const counts = [...[3, 2, 3, 2, 3].map((threads) => [threads, 1]), 'ABORTED', 'ABORTED'];
    assert.deepEqual(outcome, { counts, memories: 2 });
  });
}

test('Node runs on one thread where worker.js is missing', async () => {
  const copy = scratchFolder();
  cpSync(folder, copy, { recursive: true });
  rmSync(join(copy, 'worker.js'));
  assert.deepEqual(await exercise((await importFolder(copy)).load({ threads: 2 })), alone('WORKER_FAILED'));
});

test('Node exits by itself, with or without release()', async () => {
  for (const ending of ['', 'await model.release();']) {
    const script = `
      import { load } from ${JSON.stringify(pathToFileURL(join(folder, 'index.js')))};
      import { sampleFeeds } from ${JSON.stringify(import.meta.resolve('./sample.js'))};
      const model = await load({ threads: 3 });
      await model.run(sampleFeeds(5000));
      ${ending}
      console.log(model.threads);`;
    const result = await runProgram(process.execPath, ['--input-type=module', '-e', script], { timeout: 60_000 });
    assert.deepEqual(result, { status: 0, stdout: '3\n', stderr: '' });
  }
});

test('a large step is cut into slices for the threads, and a small one is not', async () => {
  const fixed = await convert(sampleGraph(), ['--threads', '--dim', 'batch=5000']);
  appendFileSync(join(fixed, 'index.js'), '\nexport const plan = FOLDER.manifest.backends.wasm;\n');
  const [{ steps }] = (await importFolder(fixed)).plan.stages;
  const [count, product] = steps.map(([_kernel, _tiles, slices]) => slices).sort((a, b) => a - b);
  assert.ok(count < 2 && product >= 2, `${count} slices for 2 sums, and ${product} for a product of 5,000 rows`);
});

test('idle workers cost no CPU', async () => {
  const model = await load({ threads: 3 });
  await model.run(sampleFeeds(5000));
  // A worker that spins is busy in every interval. The engine's compiler and collector are busy only in some.
  let least = Infinity;
  for (let interval = 0; interval < 20 && least > 5000; interval++) {
    const before = process.cpuUsage();
    await sleep(250);
    const { user, system } = process.cpuUsage(before);
    least = Math.min(least, user + system);
  }
  await model.release();
  assert.ok(least <= 5000, `${least} µs of CPU in an idle quarter of a second`);
});

test('a load that fails or is aborted leaves no worker', async (t) => {
  const host = await openHost(t, 'node', folder);
  await assert.rejects(load({ threads: 3, weights: new Uint8Array(9) }), { code: 'FILE_MISMATCH' });
  await assert.rejects(load({ threads: 3, weights: new ReadableStream(), signal: AbortSignal.timeout(300) }), {
    code: 'ABORTED',
  });
  assert.equal((await host.usage()).workers, 0);
});
