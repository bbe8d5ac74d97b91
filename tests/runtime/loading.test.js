import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { createContext, runInContext } from 'node:vm';
import { transformSync } from 'esbuild';
import { closeBrowser } from '../support/browser.js';
import { scratchFolder } from '../support/convert.js';
import { serve } from '../support/server.js';
import { assertOutputs } from '../support/tensors.js';
import { sampleFolder } from './folders.js';
import { importFolder, openHost } from './hosts.js';
import { checkOutputs, exercise, sampleFeeds, sampleOutputs } from './sample.js';

after(closeBrowser);

const [folder, other, inlined] = await Promise.all([sampleFolder(), sampleFolder([], 1), sampleFolder(['--inline'])]);
const { load, prefetch } = await importFolder(folder);
const bytesOf = (name, from = folder) => readFileSync(join(from, name));
const weights = bytesOf('weights.bin');
const ON_WASM = { backend: 'wasm', threads: 1, notes: [] };

/** How a server can get a file wrong, with the code and the words that must come of it. */
const FAULTS = {
  'a 404': [(response) => response.writeHead(404).end(), 'DOWNLOAD_FAILED', /404/],
  'an HTML page': [(response) => response.end('\ufeff\n<!doctype html><p>Welcome'), 'FILE_IS_HTML', /HTML/],
  'an empty file': [(response) => response.end(), 'FILE_CUT_OFF', /after 0 of/],
  'a short file': [(response, name) => response.end(bytesOf(name).subarray(0, 333)), 'FILE_CUT_OFF', /after 333 of/],
  'a broken connection': [
    (response, name) => response.write(bytesOf(name).subarray(0, 333), () => setTimeout(() => response.destroy(), 50)),
    'FILE_CUT_OFF',
    /cut off/,
  ],
  'a long file': [
    (response, name) => response.end(Buffer.concat([bytesOf(name), weights])),
    'FILE_MISMATCH',
    /same conversion/,
  ],
  'another conversion': [(response, name) => response.end(bytesOf(name, other)), 'FILE_MISMATCH', /same conversion/],
};

for (const hostName of ['node', 'chromium']) {
  test(`a bad download names the file and the cause, and a wrong MIME type is none: ${hostName}`, async (t) => {
    let broken;
    const intercept = (path, response) => {
      if (path !== `/${broken?.name}`) return false;
      broken.answer(response, broken.name);
      return true;
    };
    const host = await openHost(t, hostName, folder, { intercept });
    const server = host.server ?? (await serve(folder, { intercept }));
    if (!host.server) t.after(server.close);
    const attempt = () =>
      host.evaluate(
        ({ load, exercise }, base) => {
          const fromServer = base ? (url, init) => fetch(base + url.split('/').pop(), init) : undefined;
          return exercise(load({ fetch: fromServer, relaxedSimd: false })).catch(({ code, message }) => ({
            code,
            message,
          }));
        },
        host.server ? '' : server.url,
      );

    for (const name of ['weights.bin', 'simd.wasm']) {
      for (const [fault, [answer, code, words]] of Object.entries(FAULTS)) {
        broken = { name, answer };
        const error = await attempt();
        assert.equal(error.code, code, `${fault} for ${name}: ${error.message}`);
        assert.match(error.message, words);
        assert.ok(error.message.includes(name), error.message);
      }
      broken = { name, answer: (response) => response.setHeader('Content-Type', 'text/html').end(bytesOf(name)) };
      assert.deepEqual(await attempt(), ON_WASM);
    }
  });
}

test('a page downloads one module and the weights, and relaxedSimd picks the module', async (t) => {
  const host = await openHost(t, 'chromium', folder);
  for (const [options, module] of [
    [{}, '/relaxed.wasm'],
    [{ relaxedSimd: false }, '/simd.wasm'],
  ]) {
    host.server.requests.length = 0;
    await host.evaluate(({ load, exercise }, options) => exercise(load(options)), options);
    assert.deepEqual(host.server.requests.filter((path) => path !== '/favicon.ico').sort(), [module, '/weights.bin']);
  }
});

test('a policy that forbids WebAssembly is named', async (t) => {
  const host = await openHost(t, 'chromium', folder, { headers: { 'Content-Security-Policy': "default-src 'self'" } });
  const message = await host.evaluate(({ load }) => load().catch((error) => `${error.code} ${error.message}`));
  assert.match(message, /^UNSUPPORTED .*wasm-unsafe-eval/);
});

test('weights come as a URL, a path, bytes, a Response or a stream', async (t) => {
  const bare = join(scratchFolder(), 'mödel with spaces #1');
  cpSync(folder, bare, { recursive: true });
  rmSync(join(bare, 'weights.bin'));
  const { load } = await importFolder(bare);
  await assert.rejects(load(), { code: 'DOWNLOAD_FAILED', message: /weights\.bin.*ENOENT/ });

  const server = await serve(folder);
  t.after(server.close);
  const path = join(folder, 'weights.bin');
  const padded = new Uint8Array([7, ...weights, 7]);
  const sources = [
    `${server.url}weights.bin`,
    pathToFileURL(path),
    path,
    new Uint8Array(weights).buffer,
    padded.subarray(1, -1),
    new Response(weights),
    ReadableStream.from(Array.from(weights, (byte) => Uint8Array.of(byte))),
  ];
  for (const source of sources) assert.deepEqual(await exercise(load({ weights: source })), ON_WASM);
  await assert.rejects(load({ weights: bytesOf('weights.bin', other) }), { code: 'FILE_MISMATCH' });
  await assert.rejects(load({ weights: Promise.resolve(weights) }), {
    code: 'DOWNLOAD_FAILED',
    message: /Promise. is not/,
  });
  await assert.rejects(load({ weights: 5 }), { code: 'DOWNLOAD_FAILED', message: /5 is not a URL/ });
  await assert.rejects(load({ weights: ReadableStream.from([new ArrayBuffer(8)]) }), { code: 'BAD_OPTION' });
});

test('both files are asked for at once, and progress rises to one true total', async () => {
  const asked = [];
  const both = Promise.withResolvers();
  const fetch = async (url) => {
    if (asked.push(url) === 2) both.resolve();
    await both.promise;
    const bytes = readFileSync(new URL(url));
    return new Response(ReadableStream.from([bytes.subarray(0, 100), bytes.subarray(100)]));
  };
  const reports = [];
  await exercise(load({ fetch, onProgress: (report) => reports.push(report) }));
  assert.deepEqual(asked.map((url) => url.split('/').pop()).sort(), ['relaxed.wasm', 'weights.bin']);
  const total = weights.length + bytesOf('relaxed.wasm').length;
  assert.equal(reports.length, 4);
  assert.ok(reports.every((report, i) => report.total === total && report.loaded > (reports[i - 1]?.loaded ?? 0)));
  assert.equal(reports.at(-1).loaded, total);
});

test('a replacement fetch that finds nothing, as a cache may, is named', () =>
  assert.rejects(load({ fetch: () => undefined }), { code: 'DOWNLOAD_FAILED', message: /fetch gave no Response/ }));

test('a signal ends a load at any point, and cancels its streams', async () => {
  const aborted = { code: 'ABORTED', name: 'AbortError' };
  await assert.rejects(load({ signal: AbortSignal.abort(), fetch: assert.fail }), aborted);

  let controller = new AbortController();
  const deaf = load({ signal: controller.signal, fetch: () => new Promise(() => {}) });
  controller.abort();
  await assert.rejects(deaf, aborted);

  controller = new AbortController();
  let cancelled = false;
  const stalled = new ReadableStream({
    start: (stream) => stream.enqueue(weights.subarray(0, 50)),
    cancel: () => {
      cancelled = true;
    },
  });
  await assert.rejects(
    load({ weights: stalled, signal: controller.signal, onProgress: () => controller.abort() }),
    aborted,
  );
  assert.ok(cancelled);

  controller = new AbortController();
  const atTheEnd = ({ loaded, total }) => loaded === total && controller.abort();
  await assert.rejects(load({ signal: controller.signal, onProgress: atTheEnd }), aborted);
});

/** The folder's exports in a realm that has only ECMAScript and WebAssembly. */
function inBareRealm(from) {
  const { code } = transformSync(bytesOf('index.js', from), { format: 'iife', globalName: 'api', logLevel: 'silent' });
  return runInContext(`${code}; api`, createContext());
}

test('with prefetched or --inline, load needs no host', async () => {
  const prefetched = structuredClone(await prefetch());
  for (const relaxedSimd of [true, false]) {
    assert.deepEqual(await exercise(load({ prefetched, relaxedSimd, fetch: assert.fail })), ON_WASM);
  }
  checkOutputs((await inBareRealm(folder).load({ prefetched })).runSync(sampleFeeds()), sampleOutputs());
  checkOutputs((await inBareRealm(inlined).load()).runSync(sampleFeeds()), sampleOutputs());
  assert.deepEqual(
    readdirSync(inlined).filter((name) => /\.(wasm|bin)$/.test(name)),
    [],
  );

  await exercise(load({ prefetched: await prefetch({ relaxedSimd: false }), fetch: assert.fail }));
  await assert.rejects((await importFolder(other)).load({ prefetched }), { code: 'FILE_MISMATCH' });
});

test("a GPU back end's files can be prefetched, and runSync is refused there", async (t) => {
  const host = await openHost(t, 'chromium', await sampleFolder(['--backend', 'webgl,webgpu']));
  const use = async ({ load, prefetch, exercise, sampleFeeds }, backend) => {
    const model = await load({ prefetched: structuredClone(await prefetch({ backend })), fetch: () => undefined });
    const refusal = await (async () => model.runSync(sampleFeeds()))().catch(({ code }) => code);
    return [refusal, await exercise(model)];
  };
  for (const backend of ['webgl', 'webgpu']) {
    assert.deepEqual(await host.evaluate(use, backend), ['UNSUPPORTED', { ...ON_WASM, backend }]);
  }
});

test('two models and two copies of one live side by side', async () => {
  const [first, copy, second] = await Promise.all([load(), load(), (await importFolder(other)).load()]);
  assertOutputs(await first.run(sampleFeeds(9)), sampleOutputs(9));
  assertOutputs(await second.run(sampleFeeds(4)), sampleOutputs(4, 1));
  await first.release();
  assertOutputs(await copy.run(sampleFeeds(2)), sampleOutputs(2));
});
