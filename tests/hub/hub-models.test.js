// `make hub-models`: MiniLM and ResNet-18 from Hugging Face, against ONNX Runtime's results. BACKENDS narrows it.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { convert, ROOT } from '../support/convert.js';
import { openModel } from '../support/session.js';
import { assertOutputs } from '../support/tensors.js';
import { readCaseFolder } from '../support/test-data.js';

const HUB = execFileSync(join(ROOT, 'scripts/models'), ['hub'], { encoding: 'utf8' }).trim();
const BACKENDS = (process.env.BACKENDS || 'wasm,webgl,webgpu').split(',');

after(closeBrowser);

/** Converts once, and calls `check(outputs, run)` for each data set. Resolves to the bytes of the weights. */
async function checkRuns({ model: file, runs }, backend, flags, check) {
  const folder = await convert(file, ['--backend', backend, ...flags]);
  const model = await openModel(folder, { backend, host: backend === 'wasm' ? 'node' : 'chromium' });
  try {
    for (const run of runs) check(await model.run(run.feeds), run);
    const weights = readdirSync(folder).filter((name) => name.endsWith('weights.bin'));
    return weights.reduce((bytes, name) => bytes + statSync(join(folder, name)).size, 0);
  } finally {
    await model.release();
    rmSync(folder, { recursive: true });
  }
}

/** For each sentence, the sum of its tokens' vectors without the padding. */
function embeddings({ data, dims: [batch, length, width] }, mask) {
  const sums = Array.from({ length: batch }, () => new Float64Array(width));
  for (const [k, value] of data.entries()) {
    const token = Math.floor(k / width);
    if (mask.data[token]) sums[Math.floor(token / length)][k % width] += value;
  }
  return sums;
}

const cosine = (a, b) => a.reduce((sum, x, k) => sum + x * b[k], 0) / (Math.hypot(...a) * Math.hypot(...b));

function topClasses({ data, dims: [batch, classes] }) {
  const rows = Array.from({ length: batch }, (_, k) => data.subarray(k * classes, (k + 1) * classes));
  return rows.map((row) => row.indexOf(Math.max(...row)));
}

for (const backend of BACKENDS) {
  for (const [name, least] of Object.entries({ minilm: 0.9999, minilm_quantized: 0.995 })) {
    test(`${name} on ${backend}: embeddings have a cosine similarity of at least ${least}`, async (t) => {
      const similarities = [];
      await checkRuns(readCaseFolder(join(HUB, name)), backend, [], (outputs, { feeds, expected }) => {
        assert.deepEqual(outputs.last_hidden_state.dims, expected.last_hidden_state.dims);
        const [ours, theirs] = [outputs, expected].map((each) =>
          embeddings(each.last_hidden_state, feeds.attention_mask),
        );
        similarities.push(...ours.map((sentence, k) => cosine(sentence, theirs[k])));
      });
      const lowest = Math.min(...similarities);
      t.diagnostic(`lowest of ${similarities.length} sentences: ${lowest.toFixed(6)}`);
      assert.ok(similarities.length > 0 && lowest >= least, `the lowest is ${lowest}`);
    });
  }

  let float32Bytes;
  for (const name of ['resnet18_dynamo', 'resnet18_torchscript']) {
    test(`${name} on ${backend}: photographs, alone and in a batch`, async () => {
      const item = readCaseFolder(join(HUB, name));
      float32Bytes = await checkRuns(item, backend, [], (outputs, { expected }) => {
        assertOutputs(outputs, expected, item.toleranceOfMax);
      });
    });
  }

  for (const [form, most] of Object.entries({ int8: 0.27, f16: 0.51 })) {
    test(`resnet18 on ${backend} with --weights ${form}: the same classes in ${most} of the bytes`, async (t) => {
      const { model, runs } = readCaseFolder(join(HUB, 'resnet18_torchscript'));
      const allPhotographs = { model, runs: runs.slice(-1) };
      const bytes = await checkRuns(allPhotographs, backend, ['--weights', form], ({ logits }, { expected }) => {
        assert.deepEqual(topClasses(logits), topClasses(expected.logits));
      });
      t.diagnostic(`${bytes} of ${float32Bytes} bytes`);
      assert.ok(bytes <= most * float32Bytes, `${bytes} of ${float32Bytes} bytes`);
    });
  }
}
