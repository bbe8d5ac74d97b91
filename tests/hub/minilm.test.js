// `make hub-models`: MiniLM from Hugging Face, against ONNX Runtime's results for its float32 file.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { readCaseFolder } from '../support/test-data.js';
import { BACKENDS, checkRuns, modelSet } from './support.js';

const HUB = modelSet('hub');
const FLOAT32 = readCaseFolder(join(HUB, 'minilm'));
const QUANTISED = readCaseFolder(join(HUB, 'minilm_quantized'));

// A value that rounds the other way near a tie changes the rounding of every later layer, so two correct runs of a
// quantised file are not equally close to float32. Over 260 sentences, ONNX Runtime's cosines with and without its
// rewrites differ by up to 0.0035 for one sentence, and by up to 0.0004 for a mean of 13.
const SENTENCE_MARGIN = 0.004;
const MEAN_MARGIN = 0.001;

after(closeBrowser);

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

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/** How close each sentence's embedding in one data set's outputs is to the float32 file's. */
function cosinesToFloat32(outputs, dataSet) {
  const { feeds, expected } = FLOAT32.runs[dataSet];
  assert.deepEqual(outputs.last_hidden_state.dims, expected.last_hidden_state.dims);
  const [ours, theirs] = [outputs, expected].map((each) => embeddings(each.last_hidden_state, feeds.attention_mask));
  return ours.map((sentence, k) => cosine(sentence, theirs[k]));
}

async function netkilnCosines({ model }, backend, flags = []) {
  const runs = FLOAT32.runs.map(({ feeds }, dataSet) => ({ dataSet, feeds }));
  const cosines = [];
  await checkRuns({ model, runs }, backend, flags, (outputs, { dataSet }) => {
    cosines.push(...cosinesToFloat32(outputs, dataSet));
  });
  assert.ok(cosines.length > 0);
  return cosines;
}

function assertLowest(t, cosines, least) {
  const lowest = Math.min(...cosines);
  t.diagnostic(`lowest of ${cosines.length} sentences: ${lowest.toFixed(6)}`);
  assert.ok(lowest >= least, `the lowest is ${lowest}`);
}

for (const backend of BACKENDS) {
  test(`minilm on ${backend}: embeddings have a cosine similarity of at least 0.9999`, async (t) => {
    assertLowest(t, await netkilnCosines(FLOAT32, backend), 0.9999);
  });

  test(`minilm_quantized on ${backend}: embeddings are as close to float32 as ONNX Runtime's`, async (t) => {
    const ours = await netkilnCosines(QUANTISED, backend);
    const theirs = FLOAT32.runs.flatMap((_, set) => cosinesToFloat32(QUANTISED.runs[set].expected, set));
    const shortfalls = ours.map((value, k) => theirs[k] - value);
    const worst = Math.max(...shortfalls);
    t.diagnostic(`mean of ${ours.length} sentences: ${mean(ours).toFixed(6)}, against ${mean(theirs).toFixed(6)}`);
    t.diagnostic(`largest shortfall: ${worst.toFixed(6)}`);
    assert.ok(worst <= SENTENCE_MARGIN, `a sentence falls short by ${worst}`);
    assert.ok(mean(shortfalls) <= MEAN_MARGIN, `the mean falls short by ${mean(shortfalls)}`);
  });
}

if (BACKENDS.includes('wasm')) {
  const flags = ['--weights', 'int8', '--activations', 'int8'];
  test(`minilm on wasm with ${flags.join(' ')}: embeddings have a cosine similarity of at least 0.995`, async (t) => {
    assertLowest(t, await netkilnCosines(FLOAT32, 'wasm', flags), 0.995);
  });
}
