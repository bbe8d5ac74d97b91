// Files of the right length and the wrong content, and a caller whose callback throws.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { sampleFolder } from './folders.js';
import { importFolder, openHost } from './hosts.js';
import { exercise } from './sample.js';

after(closeBrowser);

/** A fetch that gives each file in pieces of so many bytes, and lets `change` at those whose name matches. */
const fetchInPieces = (length, name, change) => async (url) => {
  const bytes = readFileSync(new URL(url));
  if (name?.test(url)) change(bytes);
  const pieces = Array.from({ length: Math.ceil(bytes.length / length) }, (_, k) =>
    bytes.subarray(k * length).subarray(0, length),
  );
  return new Response(ReadableStream.from(pieces));
};

const DAMAGES = {
  'a stretch of zeros': (bytes) => bytes.fill(0, bytes.length >> 1, (bytes.length >> 1) + 200),
  'one bit at the very end': (bytes) => bytes.writeUInt8(bytes.at(-1) ^ 1, bytes.length - 1),
  'two signs': (bytes) => [103, 111].map((at) => bytes.writeUInt8(bytes[at] ^ 128, at)),
  'two blocks exchanged': (bytes) => bytes.set([...bytes.subarray(384, 512), ...bytes.subarray(256, 384)], 256),
};

for (const flags of [[], ['--shard', '0.001001']]) {
  test(`damage is found in any file, however it is cut on the way ${flags.join(' ')}`, async () => {
    const folder = await sampleFolder(flags);
    const { load } = await importFolder(folder);
    for (const length of [1, 7, 8, 1000, 1 << 20]) await exercise(load({ fetch: fetchInPieces(length) }));
    for (const [damage, change] of Object.entries(DAMAGES)) {
      for (const name of [/weights(-\w+-1)?\.bin/, /relaxed\.wasm/]) {
        const loading = load({ fetch: fetchInPieces(333, name, change) });
        await assert.rejects(loading, { code: 'FILE_MISMATCH', message: name }, damage);
      }
    }
    const names = readdirSync(folder).filter((name) => name.startsWith('weights'));
    const weights = Buffer.concat(names.map((name) => readFileSync(join(folder, name))));
    await exercise(load({ weights }));
    await assert.rejects(load({ weights: weights.fill(0, 800, 1600) }), { code: 'FILE_MISMATCH', message: /damaged/ });
  });
}

test("a GPU back end's damaged weights are found too", async (t) => {
  const host = await openHost(t, 'chromium', await sampleFolder(['--backend', 'webgl']));
  const code = await host.evaluate(({ load }) => {
    const damaging = async (url) => {
      const bytes = new Uint8Array(await (await fetch(url)).arrayBuffer());
      return new Response(url.includes('weights') ? bytes.fill(0, 800, 1600) : bytes);
    };
    return load({ fetch: damaging }).catch((error) => error.code);
  });
  assert.equal(code, 'FILE_MISMATCH');
});

test("an exception from onProgress is the caller's, and sets off no fallback", async () => {
  const folder = await sampleFolder();
  const cause = new RangeError('my bar is broken');
  let calls = 0;
  const onProgress = () => {
    calls++;
    throw cause;
  };
  const expected = { code: 'BAD_OPTION', message: 'onProgress threw: my bar is broken' };
  const { load, prefetch } = await importFolder(folder);
  await assert.rejects(load({ backend: ['wasm', 'webgl'], onProgress }), { ...expected, cause });
  await assert.rejects(prefetch({ onProgress }), { ...expected, cause });
  await assert.rejects((await importFolder(folder, 'in-worker.js')).load({ onProgress }), expected);
  assert.ok(calls >= 3);
});
