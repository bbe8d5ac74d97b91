// convert() and inspect(). programs.test.js runs this in the project where the package is installed.

import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { ConversionError, convert, inspect } from 'netkiln';
import { projectWith, SCALED } from '../cli/fixtures.js';
import { NATIVE_CONVERTER, runProgram, scratchFolder, writeGraph } from '../support/convert.js';
import { snapshot } from '../support/files.js';
import { denseModel } from '../support/onnx.js';
import { tensor } from '../support/tensors.js';
import { encodeTensorProto } from '../support/test-data.js';

const model = writeGraph(SCALED);
const matrix = Float32Array.of(1, 2, 3, 4);
const texts = (files) =>
  Object.fromEntries(Object.entries(files).map(([name, bytes]) => [name, Buffer.from(bytes).toString('latin1')]));

/** Resolves to what convert() should: the files that the native program writes, and its summary. */
async function natively(path, ...flags) {
  const cwd = scratchFolder();
  const { status, stdout, stderr } = await runProgram(NATIVE_CONVERTER, [path, ...flags, '--json'], { cwd });
  assert.equal(status, 0, stderr);
  const summary = JSON.parse(stdout);
  const written = summary.folder ? Object.entries(snapshot(join(cwd, summary.folder))) : [];
  return { summary, files: Object.fromEntries(written.filter(([, content]) => content !== null)) };
}

async function assertConverts(source, options, expected) {
  const { files, summary } = await convert(source, options);
  assert.deepEqual(texts(files), expected.files);
  assert.deepEqual(summary.files, expected.summary.files);
  return summary;
}

test('a model is a path, a URL or any kind of bytes, and calls may overlap', async () => {
  const bytes = new Uint8Array(denseModel(2, [matrix]));
  const path = join(scratchFolder(), 'un modèle #1.onnx');
  writeFileSync(path, bytes);
  const padded = Uint8Array.of(9, ...bytes, 9);
  const expected = await natively(path, '--backend', 'webgpu');
  const before = readdirSync('.');
  const sources = [
    path,
    pathToFileURL(path),
    bytes.buffer,
    new DataView(padded.buffer, 1, bytes.length),
    new File([bytes], 'a.onnx'),
  ];
  const summaries = await Promise.all(sources.map((source) => assertConverts(source, { backend: 'webgpu' }, expected)));
  assert.deepEqual(summaries[0], expected.summary);
  assert.deepEqual(
    summaries.map((summary) => summary.model),
    [path, path, 'model.onnx', 'model.onnx', 'a.onnx'],
  );
  assert.equal(bytes.length, padded.length - 2, "the caller's bytes were taken away");
  assert.deepEqual(readdirSync('.'), before);
});

test('external data lies beside a path, or comes with the bytes', async () => {
  const folder = scratchFolder();
  const [path, bytes] = [join(folder, 'model.onnx'), denseModel(2, ['parts/w'])];
  mkdirSync(join(folder, 'parts'));
  writeFileSync(join(folder, 'parts/w'), matrix);
  writeFileSync(path, bytes);
  const expected = await natively(path, '--backend', 'webgl');
  await assertConverts(path, { backend: 'webgl' }, expected);
  for (const [location, spelling] of [
    ['parts/w', './parts/w'],
    ['parts/w', '.\\parts\\w'],
    ['parts\\w', 'parts\\w'],
    ['parts\\w', 'parts/w'],
  ]) {
    const externalData = [{ path: spelling, data: matrix }];
    await assertConverts(denseModel(2, [location]), { backend: 'webgl', externalData }, expected);
  }

  // Bytes can't reach the disk, not even the current folder.
  await assert.rejects(convert(denseModel(2, ['package.json'])), { message: /package\.json.*not among the files/ });
  await assert.rejects(convert(denseModel(2, ['../package.json'])), { message: /leaves the model's folder/ });
});

test('the options are the flags in camel case', async () => {
  const stored = join(scratchFolder(), 'scale=0.5.pb');
  writeFileSync(stored, encodeTensorProto('scale', tensor([], [0.5])));
  for (const [options, flags] of [
    [
      { backend: ['webgpu', 'webgl'], dim: { batch: 2 }, emitSource: true, report: true },
      '--dim batch=2 --emit-source --report --backend webgpu,webgl',
    ],
    [
      { backend: 'webgl,webgpu', shape: { x: [4, 3], scale: [] }, inline: true },
      '--shape x=4,3 --shape scale= --inline --backend webgl,webgpu',
    ],
    [{ weights: 'f16', profile: true, threads: false, verify: undefined }, '--weights f16 --profile --backend webgpu'],
    [{ constant: { scale: stored } }, '--constant scale=0.5 --backend webgpu'],
    [{ constant: { scale: readFileSync(stored) } }, '--constant scale=0.5 --backend webgpu'],
    [{ constant: { x: [[-0, -Infinity, 1n]] } }, '--constant x=[[-0.0,"-Infinity",1]] --backend webgpu'],
    [{ constant: { x: Float32Array.of(9, 0.5, -2, 3).subarray(1) } }, '--constant x=[0.5,-2,3] --backend webgpu'],
    [{ constant: { x: [BigInt64Array.of(1n, 2n, 3n)] } }, '--constant x=[[1,2,3]] --backend webgpu'],
  ]) {
    await assertConverts(model, { backend: 'webgpu', ...options }, await natively(model, ...flags.split(' ')));
  }
});

test('a graph as bytes is compiled, verified and written, with progress', async () => {
  const output = join(scratchFolder(), 'out');
  const stages = [];
  const onProgress = ({ activity }) => stages.push(activity);
  const options = { output: pathToFileURL(output), kernels: 'tuned', verify: true, onProgress };
  const { files, summary } = await convert(readFileSync(model), options);
  assert.deepEqual(snapshot(output), texts(files));
  assert.deepEqual(
    summary.verified.runs.map(({ error }) => error),
    [0, 0],
  );
  assert.match(stages.join('\n'), /^Reading.*Optimising.*wasm: compiling.*Verifying.*Writing$/s);
});

test('inspect() gives what --inspect --json does', async () => {
  const { summary } = await natively(model, '--inspect', '--dim', 'batch=5');
  assert.deepEqual(await inspect(model, { dim: { batch: 5 } }), summary);
  assert.deepEqual(await inspect(readFileSync(model), { dim: { batch: 5 }, name: 'a.json' }), {
    ...summary,
    model: 'a.json',
  });
});

test('the content decides the format where the name does not', async () => {
  const [graph, onnx] = [readFileSync(model), denseModel(2, [matrix])];
  for (const [source, name, expected, inputs] of [
    [graph, 'my graph', 'my graph.json', 2],
    [new File([graph], 'graph.txt'), undefined, 'graph.txt.json', 2],
    [graph, 'GRAPH.JSON', 'GRAPH.JSON', 2],
    [onnx, 'dense.bin', 'dense.bin', 1],
  ]) {
    const found = await inspect(source, { name });
    assert.deepEqual([found.model, found.inputs.length], [expected, inputs]);
  }
  await assert.rejects(inspect(graph, { name: 'graph.onnx' }), ConversionError);
});

test('a refusal is a ConversionError, with the status of the command line', async () => {
  for (const [call, status, message] of [
    [() => inspect('-missing.onnx'), 1, /^cannot read \S*-missing\.onnx.*No such file/],
    [() => convert(Buffer.from('not a model'), { name: 'junk.onnx' }), 1, /^junk\.onnx/],
    [() => convert(model, { constant: { scale: 'a=b/c.pb' } }), 1, /cannot read a=b\/c\.pb/],
    [() => convert(model, { backend: 'cuda' }), 2, /'cuda'/],
    [() => convert(model, { fast: true }), 2, /--fast/],
    [() => convert(model, { output: '' }), 2, /name is empty/],
  ]) {
    const error = await call().catch((reason) => reason);
    assert.ok(error instanceof ConversionError);
    assert.match(error.message, message);
    assert.equal(error.status, status);
  }
  await assert.rejects(convert(42), TypeError);
  await assert.rejects(convert(model, { state: { past: 'a=b' } }), /can't have = in its name/);
  await assert.rejects(convert(model, { externalData: [{ path: 'w', data: matrix }] }), TypeError);
});

test('an abort, or an error in onProgress, ends only its own call and leaves nothing behind', async () => {
  const earlier = scratchFolder();
  await convert(model, { backend: 'webgl', output: earlier });
  const { root, out, tmp } = projectWith(earlier);
  const before = snapshot(root);
  process.env.TMPDIR = tmp;

  const reason = new Error('enough');
  const isReason = (error) => error === reason;
  const controller = new AbortController();
  const whileCompiling = (act) => ({ output: out, onProgress: ({ activity }) => /compiling/.test(activity) && act() });
  const [other] = await Promise.all([
    inspect(model),
    assert.rejects(convert(model, { signal: AbortSignal.abort(reason) }), isReason),
    assert.rejects(
      convert(model, {
        signal: controller.signal,
        ...whileCompiling(() => setTimeout(() => controller.abort(reason), 200)),
      }),
      isReason,
    ),
    assert.rejects(
      convert(
        model,
        whileCompiling(() => assert.fail(reason)),
      ),
      isReason,
    ),
  ]);
  assert.equal(other.model, model);
  assert.deepEqual(snapshot(root), before);
});
