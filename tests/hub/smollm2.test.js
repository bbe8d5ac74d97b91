// `make language-models`: SmolLM2-135M on wasm. Its results, its memory, the converter's memory, and what 4-bit weights
// cost in perplexity.

import assert from 'node:assert/strict';
import { readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { CONVERT_MODEL, convert, ROOT, runProgram, scratchFolder } from '../support/convert.js';
import { openModel } from '../support/session.js';
import { assertOutputs } from '../support/tensors.js';
import { readCaseFolder } from '../support/test-data.js';
import { modelSet, row } from './support.js';

const LANGUAGE = modelSet('language');
const TEXT = JSON.parse(readFileSync(join(LANGUAGE, 'text.json'), 'utf8'));
const caseOf = (form) => readCaseFolder(join(LANGUAGE, `smollm2_${form}`));

/** Resolves to the folder, the seconds, and the peak memory of the converter or of a compiler that it starts. */
async function convertMeasured(file) {
  const folder = join(scratchFolder(), 'out');
  const command = [join(ROOT, 'bench/measure_process.py'), CONVERT_MODEL, file, '-o', folder, '--quiet'];
  const { status, stdout, stderr } = await runProgram('python3', command);
  assert.equal(status, 0, stderr);
  return { folder, ...JSON.parse(stdout) };
}

function assertAtMost(t, bytes, most, fileBytes) {
  const megabytes = (count) => `${(count / 1e6).toFixed(1)} MB`;
  const figures = `${megabytes(bytes)} for a file of ${megabytes(fileBytes)}, where ${megabytes(most)} is the limit`;
  t.diagnostic(figures);
  assert.ok(bytes <= most, figures);
}

async function open(t, folder) {
  const model = await openModel(folder);
  t.after(() => model.release());
  return model;
}

/** For each token but the first, the negative logarithm of the probability that the model gave it. */
function surprises({ data, dims: [, , vocabulary] }, tokens) {
  return tokens.slice(1).map((token, position) => {
    const row = data.subarray(position * vocabulary, (position + 1) * vocabulary);
    const largest = row.reduce((most, logit) => Math.max(most, logit));
    return Math.log(row.reduce((sum, logit) => sum + Math.exp(logit - largest), 0)) + largest - row[token];
  });
}

/** Of the text. The prompt's feeds lend their empty cache. */
async function perplexity(model, prompt) {
  const all = [];
  for (const tokens of TEXT.passages) {
    const { logits } = await model.run({
      ...prompt,
      input_ids: row(tokens),
      attention_mask: row(tokens.map(() => 1)),
      position_ids: row([...tokens.keys()]),
    });
    all.push(...surprises(logits, tokens));
  }
  return Math.exp(all.reduce((sum, surprise) => sum + surprise) / all.length);
}

for (const form of ['int4', 'int8', 'float16']) {
  describe(`smollm2_${form}`, () => {
    const { model: file, runs, toleranceOfMax } = caseOf(form);
    const fileBytes = statSync(file).size;
    let conversion;
    before(async () => {
      conversion = await convertMeasured(file);
    });
    after(() => conversion && rmSync(conversion.folder, { recursive: true }));

    test("converting takes at most twice the file's size in memory, plus 300 MB", (t) => {
      t.diagnostic(`${conversion.seconds.toFixed(1)} s`);
      assertAtMost(t, conversion.peakBytes, 2 * fileBytes + 300e6, fileBytes);
    });
    if (form === 'float16') return;

    test("after loading, the WebAssembly memory is at most 1.2 times the file's size", async (t) => {
      const memories = t.mock.method(WebAssembly, 'Memory');
      await open(t, conversion.folder);
      const bytes = memories.mock.calls.reduce((sum, { result }) => sum + (result?.buffer.byteLength ?? 0), 0);
      assert.ok(bytes > 0, 'no memory was seen');
      assertAtMost(t, bytes, 1.2 * fileBytes, fileBytes);
    });

    test("a prompt and the token after it give ONNX Runtime's results", async (t) => {
      const model = await open(t, conversion.folder);
      assert.equal(runs.length, 2);
      for (const { feeds, expected } of runs) {
        const outputs = await model.run(feeds);
        // In int8, one value that rounds the other way moves the later layers far, but the first hardly at all.
        const { logits, 'present.0.key': key, 'present.0.value': value } = expected;
        assertOutputs(outputs, form === 'int8' ? { logits } : expected, toleranceOfMax);
        assertOutputs(outputs, { 'present.0.key': key, 'present.0.value': value }, 0.01);
      }
    });
    if (form !== 'int8') return;

    // With and without its rewrites, ONNX Runtime differs from itself by up to 4% on the text, and 10% on one passage.
    test("perplexity is within 10% of ONNX Runtime's", async (t) => {
      const [ours, theirs] = [
        await perplexity(await open(t, conversion.folder), runs[0].feeds),
        TEXT.perplexities.int8,
      ];
      t.diagnostic(`${ours.toFixed(3)} against ${theirs.toFixed(3)}`);
      assert.ok(Math.abs(ours / theirs - 1) <= 0.1, `${ours} against ${theirs}`);
    });
  });
}

test("with --weights int4, perplexity is at most 3% above that of MatMulNBitsQuantizer's file", async (t) => {
  const { model: file, runs } = caseOf('float32');
  const folder = await convert(file, ['--weights', 'int4']);
  const ours = await perplexity(await open(t, folder), runs[0].feeds);
  const { int4, float32 } = TEXT.perplexities;
  t.diagnostic(`${ours.toFixed(3)}; ONNX Runtime gives ${int4.toFixed(3)}, and ${float32.toFixed(3)} in float32`);
  assert.ok(ours <= 1.03 * int4, `${ours} against ${int4}`);
});
