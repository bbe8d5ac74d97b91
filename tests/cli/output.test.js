// Nothing lost: whatever goes wrong, the earlier output and the user's own files stay, and no litter does.

import assert from 'node:assert/strict';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { browserPath } from '../support/browser.js';
import {
  CONVERT_MODEL,
  convert,
  runProgram,
  scratchFolder,
  summaryOf,
  withSettings,
  writeGraph,
} from '../support/convert.js';
import { snapshot } from '../support/files.js';
import { runOnce } from '../support/session.js';
import { assertOutputs, tensor } from '../support/tensors.js';
import { assertFails, projectWith, SCALED } from './fixtures.js';

const model = writeGraph(SCALED);
const earlier = await convert(model, ['--backend', 'wasm,webgl', '--emit-source', '--report']);
const project = () => projectWith(earlier);

test('runs from any folder without an environment, on long paths with spaces, accents and quotes', async () => {
  const cwd = join(scratchFolder(), `mes modèles "$(x)" 'à'`);
  const tmp = join(cwd, 'fichiers éphémères de feature%2Fune-branche');
  mkdirSync(tmp, { recursive: true });
  writeGraph(SCALED, join(cwd, 'réseau 100%; #1.v2.json'));
  const env = { TMPDIR: tmp, NETKILN_BROWSER: browserPath() };
  const summary = await summaryOf(['--verify', 'réseau 100%; #1.v2.json', '--backend', 'wasm,webgl'], { cwd, env });
  assert.equal(summary.folder, 'réseau 100%; #1.v2');
  const folder = join(cwd, summary.folder);
  const sizes = Object.keys(snapshot(folder)).map((name) => [name, statSync(join(folder, name)).size]);
  assert.deepEqual(summary.files, Object.fromEntries(sizes));
  assert.deepEqual(snapshot(tmp), {});
  const outputs = await runOnce(folder, { x: tensor([1, 3], [1, -2, 3]), scale: tensor([], [2]) });
  assertOutputs(outputs, { y: tensor([1, 3], [2, 0, 6]) });
});

test("converting again removes netkiln's stale files, and no others", async () => {
  const { root, out } = project();
  writeFileSync(join(out, 'source/mine.cpp'), 'mine');
  writeFileSync(join(root, 'outside.txt'), 'mine');
  const plan = JSON.parse(readFileSync(join(out, 'model.json')));
  plan.files.push('../outside.txt', join(root, 'outside.txt'), 'source', '');
  writeFileSync(join(out, 'model.json'), JSON.stringify(plan));

  const { files } = await summaryOf([model, '-o', '.', '--backend', 'webgl', '--inline'], { cwd: out });
  assert.ok(!Object.keys(files).some((name) => /\.(wasm|bin|html)$/.test(name)));
  const expected = [...Object.keys(files), 'notes.txt', 'source', 'source/mine.cpp'];
  assert.deepEqual(Object.keys(snapshot(out)).sort(), expected.sort());
  assert.ok(existsSync(join(root, 'outside.txt')));
});

test('the model may lie in the output folder, which may be a link', async () => {
  const { root, out } = project();
  rmSync(join(out, 'notes.txt'));
  const graph = readFileSync(writeGraph(SCALED, join(out, 'graph.json')), 'latin1');
  symlinkSync('out', join(root, 'link'));
  const args = ['link/graph.json', '-o', 'link', '--backend', 'webgpu'];
  const { files } = await summaryOf(args, { cwd: root, ...withSettings({ TMPDIR: '' }) });
  assert.deepEqual(Object.keys(snapshot(out)).sort(), [...Object.keys(files), 'graph.json'].sort());
  assert.equal(snapshot(out)['graph.json'], graph);
  assert.ok(lstatSync(join(root, 'link')).isSymbolicLink());
});

test('--to-json replaces a graph or an empty file, and nothing else', async () => {
  const { root, out } = project();
  writeGraph(SCALED, join(out, 'graph.json'));
  symlinkSync('graph.json', join(out, 'link.json'));
  const before = snapshot(root);
  for (const name of ['notes.txt', 'package.json', 'model.json', 'weights.bin', 'link.json', 'source']) {
    await assertFails([model, '--to-json', name], 1, new RegExp(`${name} exists and is not a JSON graph`), {
      cwd: out,
    });
  }
  await assertFails(['link.json', '--to-json', 'graph.json'], 1, /the model itself/, { cwd: out });
  assert.deepEqual(snapshot(root), before);

  writeFileSync(join(out, 'empty.json'), '');
  for (const name of ['new.json', 'graph.json', 'empty.json']) {
    await summaryOf([model, '--to-json', name], { cwd: out });
    assert.equal(snapshot(out)[name], snapshot(out)['new.json']);
  }
});

test("a user's file in the way is refused by name", async () => {
  for (const name of ['index.js', 'package.json', 'webgl-weights.bin']) {
    const out = scratchFolder();
    writeFileSync(join(out, name), 'mine');
    await assertFails(
      [model, '-o', out, '--backend', 'webgl'],
      1,
      new RegExp(`holds ${name}, which netkiln didn't write`),
    );
    assert.deepEqual(snapshot(out), { [name]: 'mine' });
  }
});

test("a user's graph called model.json is not taken for netkiln's list", async () => {
  const cwd = scratchFolder();
  writeGraph(SCALED, join(cwd, 'model.json'));
  const before = snapshot(cwd);
  await assertFails(['model.json', '-o', '.'], 1, /holds model\.json/, { cwd });
  assert.deepEqual(snapshot(cwd), before);
});

test("a link put in place of netkiln's file is the user's", async () => {
  const { root, out } = project();
  rmSync(join(out, 'index.js'));
  symlinkSync('notes.txt', join(out, 'index.js'));
  const before = snapshot(root);
  await assertFails([model, '-o', out], 1, /holds index\.js/);
  assert.deepEqual(snapshot(root), before);
});

test('a link in place of source/ is never written through', async () => {
  const { root, out, tmp } = project();
  renameSync(join(out, 'source'), join(tmp, 'source'));
  symlinkSync('../tmp/source', join(out, 'source'));
  const before = snapshot(root);
  await assertFails([model, '-o', out, '--backend', 'webgl', '--emit-source'], 1, /holds source/);
  assert.deepEqual(snapshot(root), before);
  await summaryOf([model, '-o', out, '--backend', 'webgl']);
  assert.ok(existsSync(join(out, 'source/model.cpp')));
  assert.ok(existsSync(join(out, 'source/lib/launch.hpp')));
});

test('a write that fails halfway changes nothing', async () => {
  // A limit on file sizes fails a write as a full disk does. Only the weights are above it.
  const size = 2 ** 20;
  const heavy = writeGraph({
    inputs: [{ name: 'x', type: 'float32', dims: [size] }],
    constants: [{ name: 'w', type: 'float32', dims: [size], data: Array.from({ length: size }, (_, k) => k % 7) }],
    nodes: [{ op: 'Add', inputs: ['x', 'w'], outputs: ['y'] }],
    outputs: ['y'],
  });
  const { root, out, tmp } = project();
  const before = snapshot(root);
  const args = ['-c', 'ulimit -f 4000; exec "$@"', 'sh', CONVERT_MODEL, heavy, '-o', out, '--backend', 'webgpu'];
  const { status, stderr } = await runProgram('/bin/sh', args, withSettings({ TMPDIR: tmp }));
  assert.match(stderr, /cannot write .*weights\.bin: File too large/);
  assert.equal(status, 1);
  assert.deepEqual(snapshot(root), before);
});
