// `make generative-models`: language models with their cache as state, and models for speech.

import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { openWatched } from '../gpu/page.js';
import { importFolder } from '../runtime/hosts.js';
import { closeBrowser } from '../support/browser.js';
import { convert, ROOT } from '../support/convert.js';
import { assertOutputs, tensor } from '../support/tensors.js';
import { readCaseFolder } from '../support/test-data.js';
import { AS_DECODER, checkRuns, modelSet, row } from './support.js';

const [LANGUAGE, GENERATIVE] = ['language', 'generative'].map(modelSet);
const TOKENS = JSON.parse(readFileSync(join(LANGUAGE, 'text.json'), 'utf8')).passages.flat();

const feedsFor = (tokens, past) => ({
  input_ids: row(tokens),
  attention_mask: row(Array(past + tokens.length).fill(1)),
  position_ids: row(tokens.map((_, k) => past + k)),
});
const lastRow = ({ dims, data }) => tensor([1, 1, dims[2]], data.slice(-dims[2]));
const bytesOf = (file) => statSync(file).size + (statSync(`${file}.data`, { throwIfNoEntry: false })?.size ?? 0);
const loadDecoder = async (file) => (await importFolder(await convert(file, AS_DECODER))).load();

async function greedy(run, prompt, count) {
  const tokens = [...prompt];
  for (let past = 0; tokens.length < prompt.length + count; ) {
    const { data } = lastRow((await run(feedsFor(tokens.slice(past), past))).logits);
    past = tokens.length;
    tokens.push(data.reduce((best, value, k) => (value > data[best] ? k : best), 0));
  }
  return tokens;
}

test("greedy text from SmolLM2's float32 file equals ONNX Runtime's for 64 tokens", async () => {
  const { model: file, runs } = readCaseFolder(join(LANGUAGE, 'smollm2_float32'));
  const model = await loadDecoder(file);
  const ours = await greedy((feeds) => model.run(feeds), TOKENS.slice(0, 24), 64);
  await model.release();

  const ort = await import(join(ROOT, 'bench/node_modules/onnxruntime-web/dist/ort.node.min.mjs'));
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(readFileSync(file));
  let cache = runs[0].feeds;
  async function run(feeds) {
    const tensors = Object.entries({ ...cache, ...feeds }).map(([name, it]) => [
      name,
      new ort.Tensor(it.type, it.data, it.dims),
    ]);
    const { logits, ...present } = await session.run(Object.fromEntries(tensors));
    cache = Object.fromEntries(
      Object.entries(present).map(([name, it]) => [name.replace('present', 'past_key_values'), it]),
    );
    return { logits };
  }
  assert.deepEqual(ours, await greedy(run, TOKENS.slice(0, 24), 64));
});

for (const folder of [
  join(LANGUAGE, 'smollm2_int4'),
  join(LANGUAGE, 'smollm2_int8'),
  join(GENERATIVE, 'smollm2_genai'),
]) {
  const { model: file, runs, toleranceOfMax } = readCaseFolder(folder);
  test(`${folder.split('/').pop()} follows ONNX Runtime on its own cache, and stays small at 1,000 tokens`, async (t) => {
    const memories = t.mock.method(WebAssembly, 'Memory');
    const model = await loadDecoder(file);
    const isFed = ([name]) => model.inputNames.includes(name) && !name.startsWith('past');
    const run = (feeds) => model.run(Object.fromEntries(Object.entries(feeds).filter(isFed)));
    for (const { feeds, expected } of runs) {
      assertOutputs(await run(feeds), { logits: lastRow(expected.logits) }, toleranceOfMax);
    }
    await model.reset();
    for (let past = 0; past < 1000; past += 50) await run(feedsFor(TOKENS.slice(past, past + 50), past));
    const bytes = memories.mock.calls[0].result.buffer.byteLength;
    const fileBytes = bytesOf(file);
    t.diagnostic(`${(bytes / 1e6).toFixed(1)} MB, which is ${(bytes / fileBytes).toFixed(2)} times the file`);
    assert.ok(bytes <= 1.5 * fileBytes);
    await model.release();
  });
}

for (const name of ['whisper_encoder', 'piper']) {
  test(`${name} gives ONNX Runtime's results`, async () => {
    const found = readCaseFolder(join(GENERATIVE, name));
    await checkRuns(found, 'wasm', [], (outputs, { expected }) =>
      assertOutputs(outputs, expected, found.toleranceOfMax),
    );
  });
}

after(closeBrowser);

/** Resolves to a `run` that holds each step to one read-back, and to a check of the memory and the latest launches. */
async function openOnGpu(t, file, folder, backend) {
  const host = await openWatched(t, folder);
  await host.evaluate(async ({ load }, backend) => {
    globalThis.model = await load({ backend });
  }, backend);
  let last;
  async function run(given) {
    last = await host.page.evaluate(async (given) => {
      const feeds = Object.entries(given).filter(
        ([name]) => model.inputNames.includes(name) && !name.startsWith('past'),
      );
      gpu.calls = {};
      return { outputs: await model.run(Object.fromEntries(feeds)), calls: gpu.calls, bytes: gpu.mostBytes };
    }, given);
    assert.equal(last.calls.mapAsync ?? last.calls.getBufferSubData, 1);
    return last.outputs;
  }
  function checkCosts() {
    const [share, launches] = [last.bytes / bytesOf(file), last.calls.dispatchWorkgroups ?? last.calls.drawArrays];
    t.diagnostic(`${share.toFixed(2)} times the file in GPU memory, and ${launches} launches a token for 30 layers`);
    assert.ok(share > 0.9 && share <= 1.5);
    if (backend === 'webgpu') assert.ok(launches <= 12 * 30);
  }
  return { run, checkCosts };
}

for (const backend of ['webgpu', 'webgl']) {
  test(`SmolLM2 in 4 bits writes wasm's text on ${backend}`, async (t) => {
    const file = join(LANGUAGE, 'smollm2_int4/model.onnx');
    const folder = await convert(file, [...AS_DECODER, '--backend', `wasm,${backend}`]);
    const onWasm = await (await importFolder(folder)).load();
    const expected = await greedy((feeds) => onWasm.run(feeds), TOKENS.slice(0, 8), 16);
    await onWasm.release();
    const { run, checkCosts } = await openOnGpu(t, file, folder, backend);
    assert.deepEqual(await greedy(run, TOKENS.slice(0, 8), 16), expected);
    checkCosts();
  });
}

// This file rounds its activations, so even the two wasm builds differ by 4%, and may choose other tokens.
test('smollm2_genai follows ONNX Runtime on webgpu', async (t) => {
  const { model: file, runs, toleranceOfMax } = readCaseFolder(join(GENERATIVE, 'smollm2_genai'));
  const { run, checkCosts } = await openOnGpu(
    t,
    file,
    await convert(file, [...AS_DECODER, '--backend', 'webgpu']),
    'webgpu',
  );
  for (const { feeds, expected } of runs)
    assertOutputs(await run(feeds), { logits: lastRow(expected.logits) }, toleranceOfMax);
  checkCosts();
});
