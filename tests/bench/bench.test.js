// The benchmark's own workings, on a tiny model. No time is asserted.

import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { typicalRun } from '../../bench/headlines.ts';
import { convert, ROOT, runProgram, scratchFolder } from '../support/convert.js';
import { runOnce } from '../support/session.js';
import { seeded } from '../support/tensors.js';
import { writeDataSet } from '../support/test-data.js';

const MODEL = join(ROOT, 'examples/digits/digits.onnx');
const script = (name, ...args) => runProgram(process.execPath, [join(ROOT, 'bench', name), ...args]);

function writeCase(folder, image, scores) {
  writeDataSet(join(folder, 'test_data_set_0'), { image }, { scores });
  copyFileSync(MODEL, join(folder, 'model.onnx'));
}

test('a right answer is timed, and a wrong one gets no figure and fails the run', async () => {
  const cases = scratchFolder();
  const image = seeded(1)([1, 1, 28, 28], 0, 1);
  const { scores } = await runOnce(await convert(MODEL), { image });
  writeCase(join(cases, 'right'), image, scores);
  writeCase(join(cases, 'wrong'), image, { ...scores, data: scores.data.toReversed() });

  const results = join(cases, 'results.json');
  const { status, stderr } = await script('run.ts', '--cases', cases, '--seconds', '0.05', '--results', results);
  assert.equal(status, 1, stderr);
  const [right, wrong] = JSON.parse(readFileSync(results, 'utf8')).cases.rows;
  assert.deepEqual(right.failures, {});
  assert.deepEqual(wrong.measurements, {});
  for (const engine of ['netkiln', 'onnxruntime-web']) {
    const { runMs, wasmBytes, codeBytes, codeGzipBytes, modelBytes } = right.measurements[engine];
    assert.ok(runMs.length >= 7 && wasmBytes > modelBytes && modelBytes > 90_000 && codeBytes > codeGzipBytes);
    assert.match(wrong.failures[engine], /^wrong output: "scores"/);
  }
});

test('the docs get ratios of medians, and their geometric mean', async () => {
  const timed = (...runMs) => ({ runMs, firstResultMs: [1] });
  const row = (network, ours, theirs) => ({
    network,
    commit: 'abc',
    measurements: { netkiln: ours, 'onnxruntime-web': theirs },
    failures: {},
  });
  const rows = [row('first', timed(1, 900, 2), timed(3, 5)), row('second', timed(1), timed(8))];
  const docs = scratchFolder();
  mkdirSync(join(docs, 'images'));
  copyFileSync(join(ROOT, 'docs/performance.md'), join(docs, 'performance.md'));
  writeFileSync(join(docs, 'results.json'), JSON.stringify({ 'one-thread': { machine: { peers: {} }, rows } }));

  const { status, stderr } = await script('publish.ts', join(docs, 'results.json'), docs);
  assert.equal(status, 0, stderr);
  const page = readFileSync(join(docs, 'performance.md'), 'utf8').replaceAll(/ +/g, ' ');
  assert.match(page, /^\| first \| 2 \| 4 \| 2\.00× \|/m);
  assert.match(page, /^\| \*\*geometric mean\*\* \| \| \| \*\*4\.00×\*\* \|/m);
  assert.match(readFileSync(join(docs, 'images/speed.svg'), 'utf8'), />8\.0<\/text>/);
});

test('the README gets the median of the runs, with their range, and the tables get the middle run', async () => {
  const timed = (milliseconds) => ({ runMs: [milliseconds], firstResultMs: [1] });
  const runs = [3.5, 1.5, 2].map((theirs) => [
    { network: 'face', commit: 'abc', measurements: { netkiln: timed(1), 'LiteRT.js': timed(theirs) }, failures: {} },
  ]);
  const docs = scratchFolder();
  copyFileSync(join(ROOT, 'docs/performance.md'), join(docs, 'performance.md'));
  copyFileSync(join(ROOT, 'README.md'), join(docs, 'README.md'));
  const mediapipe = { machine: { peers: {} }, rows: typicalRun('mediapipe', runs), runs };
  writeFileSync(join(docs, 'results.json'), JSON.stringify({ mediapipe }));

  const { status, stderr } = await script('publish.ts', join(docs, 'results.json'), docs, join(docs, 'README.md'));
  assert.equal(status, 0, stderr);
  const [before, after] = [ROOT, docs].map((folder) => readFileSync(join(folder, 'README.md'), 'utf8').split('\n'));
  assert.deepEqual(
    after.filter((line) => !before.includes(line)),
    ["- **2.0 times** (1.5 to 3.5) LiteRT.js's speed on 1 of MediaPipe's TFLite models. <!-- headline: mediapipe -->"],
  );
  const page = readFileSync(join(docs, 'performance.md'), 'utf8').replaceAll(/ +/g, ' ');
  assert.match(page, /^\| face \| 1 \| 2 \| 2\.00× \|/m);
  assert.match(page, /middle one of 3 runs, whose means against LiteRT\.js were 3\.50×, 1\.50×, 2\.00×/);
});

test('a suite rewrites only its own tables, and a row with flags of its own stays out of the mean', async () => {
  const timed = (milliseconds) => ({ runMs: [milliseconds], firstResultMs: [1] });
  const row = (network, theirs, ownFlags) => ({
    network,
    commit: 'abc',
    ownFlags,
    measurements: {
      netkiln: timed(2),
      'onnxruntime-web': timed(theirs),
      'netkiln in float32': timed(3),
      'netkiln without relaxed SIMD': timed(4),
      'netkiln in float32 without relaxed SIMD': timed(5),
    },
    failures: {},
  });
  const rows = [row('flagged', 100, ['--weights', 'int8']), row('first', 4), row('second', 16)];
  const docs = scratchFolder();
  const before = readFileSync(join(ROOT, 'docs/performance.md'), 'utf8');
  writeFileSync(join(docs, 'performance.md'), before);
  const machine = { peers: {}, exactInt8Product: true };
  writeFileSync(join(docs, 'results.json'), JSON.stringify({ quantised: { machine, rows } }));

  const { status, stderr } = await script('publish.ts', join(docs, 'results.json'), docs);
  assert.equal(status, 0, stderr);
  const after = readFileSync(join(docs, 'performance.md'), 'utf8');
  const theRest = (page) => page.replaceAll(/<!-- table: quantised.*?<!-- end -->/gs, '');
  assert.equal(theRest(after), theRest(before));
  const page = after.replaceAll(/ +/g, ' ');
  assert.match(
    page,
    /^\| \*\*geometric mean\*\* \| \| \| \*\*4\.00×\*\* \| \| \*\*1\.50×\*\* \|\n\| flagged \| 2 \| 100 \|/m,
  );
  assert.match(page, /^\| second \| 4 \| 4\.00× \| 5 \| 1\.25× \|$/m);
  assert.match(page, /<!-- table: quantised-exact -->[^<]*\| flagged \|[^<]*This processor has an exact 8-bit product/);
  const otherKind = (page) => /<!-- table: quantised -->[^<]*/.exec(page)[0];
  assert.equal(otherKind(after), otherKind(before));
});

test('a folder without cases is a usage error', async () => {
  const { status, stderr } = await script('run.ts', '--cases', join(scratchFolder(), 'absent'));
  assert.equal(status, 2);
  assert.match(stderr, /holds no case/);
});

test('a suite that was interrupted is not published', async () => {
  const docs = scratchFolder();
  writeFileSync(join(docs, 'results.json'), JSON.stringify({ cases: { rows: [], isPartial: true } }));
  const { status, stderr } = await script('publish.ts', join(docs, 'results.json'), docs);
  assert.equal(status, 1);
  assert.match(stderr, /the suite cases was interrupted/);
});
