// However a conversion ends, the output is the earlier one or the new one, and no file or process is left behind.
// tests/cli/output.test.js has the write that fails.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { assertFails, projectWith, SCALED } from '../cli/fixtures.js';
import { convert, runProgram, scratchFolder, withSettings, writeGraph } from '../support/convert.js';
import { snapshot } from '../support/files.js';
import { assertGone, childrenOf } from '../support/processes.js';
import { tensor } from '../support/tensors.js';
import { encodeTensorProto } from '../support/test-data.js';
import { BARE, INSTALLED, PROJECT } from './installed.js';

const model = writeGraph(SCALED);
const [earlier, later] = await Promise.all(['webgl', 'webgpu'].map((name) => convert(model, ['--backend', name])));

/** The arguments of Node for each way to start a conversion. The program exits when it is interrupted. */
const commandLine = (out, backend) => [join(INSTALLED, 'dist/cli.js'), model, '-o', out, '--backend', backend];
const program = (output, backend) => [
  '--input-type=module',
  '--eval',
  `import { convert } from 'netkiln';
   process.on('SIGINT', () => process.exit(7));
   await convert(${JSON.stringify(model)}, ${JSON.stringify({ output, backend })});`,
];

/** Sends `signal` at a moment: 'compiling', or a function of node:fs for slow-disk.cjs. */
async function interrupt(start, moment, signal) {
  const { root, out, tmp } = projectWith(earlier);
  const before = snapshot(root);
  const paused = join(scratchFolder(), 'paused');
  const slowDisk = [
    `NODE_OPTIONS=--require "${join(import.meta.dirname, 'slow-disk.cjs')}"`,
    `PAUSE_IN=${moment}`,
    `PAUSED=${paused}`,
  ];
  const args =
    moment === 'compiling' ? ['node', ...start(out, 'wasm')] : [...slowDisk, 'node', ...start(out, 'webgpu')];
  const child = spawn(BARE, args, {
    cwd: PROJECT,
    stdio: ['ignore', 'ignore', 'inherit'],
    ...withSettings({ TMPDIR: tmp }),
  });
  const ended = once(child, 'exit');
  while (!existsSync(paused) && childrenOf(child.pid).length === 0) await setTimeout(10);
  const compilers = childrenOf(child.pid);
  child.kill(signal);
  const ending = await ended;
  // The command line waits for its compilers, so they get no time to outlive it.
  await (start === commandLine ? assertGone(compilers, 0) : assertGone(compilers));
  return { ending, before, root, out };
}

for (const [name, start, moment, signal, expected] of [
  ['Ctrl-C while compiling', commandLine, 'compiling', 'SIGINT', [null, 'SIGINT']],
  ['SIGTERM while compiling', commandLine, 'compiling', 'SIGTERM', [null, 'SIGTERM']],
  ['Ctrl-C while writing', commandLine, 'writeFileSync', 'SIGINT', [null, 'SIGINT']],
  ['process.exit() while compiling', program, 'compiling', 'SIGINT', [7, null]],
  ['process.exit() while writing', program, 'writeFileSync', 'SIGINT', [7, null]],
]) {
  test(`${name} changes nothing`, { timeout: 60_000 }, async () => {
    const { ending, before, root } = await interrupt(start, moment, signal);
    assert.deepEqual(ending, expected);
    assert.deepEqual(snapshot(root), before);
  });
}

for (const [name, start, status] of [
  ['Ctrl-C', commandLine, 0],
  ['process.exit()', program, 7],
]) {
  test(`${name} while files are moved into place lets that finish`, { timeout: 60_000 }, async () => {
    const { ending, out } = await interrupt(start, 'renameSync', 'SIGINT');
    assert.deepEqual(ending, [status, null]);
    assert.deepEqual(snapshot(out), { ...snapshot(later), 'notes.txt': 'mine' });
  });
}

/** Converts over the earlier output, while the files that match `stuck` can't be moved. */
async function withStuckFiles(stuck) {
  const { out } = projectWith(earlier);
  const before = snapshot(out);
  const preload = `NODE_OPTIONS=--require "${join(import.meta.dirname, 'stuck-disk.cjs')}"`;
  const { status, stderr } = await runProgram(BARE, [preload, `STUCK=${stuck}`, 'node', ...commandLine(out, 'webgpu')]);
  assert.match(stderr, /cannot move .*new.index\.js.*: It is stuck/);
  assert.equal(status, 1);
  return { before, out, stderr };
}

test('a move that fails is taken back with those before it', async () => {
  const { before, out } = await withStuckFiles('/new/index.js$');
  assert.deepEqual(snapshot(out), before);
});

test("an earlier file that can't be moved back is kept, and the message says where", async () => {
  const { before, out, stderr } = await withStuckFiles('/(new|old)/index.js$');
  const [, stage] = stderr.match(/so (.*) was kept/);
  renameSync(join(stage, 'old/index.js'), join(out, 'index.js'));
  rmSync(stage, { recursive: true });
  assert.deepEqual(snapshot(out), before);
});

test('a compiler that is killed changes nothing, and the message points to the native build', async () => {
  const { root, out, tmp } = projectWith(earlier);
  const before = snapshot(root);
  const child = spawn(BARE, ['node', ...commandLine(out, 'wasm')], withSettings({ TMPDIR: tmp }));
  const [printed, ended] = [text(child.stderr), once(child, 'exit')];
  while (childrenOf(child.pid).length === 0) await setTimeout(10);
  process.kill(Number(childrenOf(child.pid)[0]), 'SIGKILL');
  assert.match(await printed, /SIGKILL.*native build/s);
  assert.deepEqual(await ended, [1, null]);
  assert.deepEqual(snapshot(root), before);
});

test('a failed verification changes nothing', async () => {
  const data = scratchFolder();
  const tensors = { input_0: tensor([1, 3], [1, 2, 3]), input_1: tensor([], [2]), output_0: tensor([1, 3], [2, 4, 7]) };
  for (const [name, value] of Object.entries(tensors))
    writeFileSync(join(data, `${name}.pb`), encodeTensorProto('', value));
  const { root, out, tmp } = projectWith(earlier);
  const before = snapshot(root);
  const args = [model, '-o', out, '--backend', 'webgpu', '--verify', data];
  await assertFails(args, 1, /output 'y' has 6 at position 2/, withSettings({ TMPDIR: tmp }));
  assert.deepEqual(snapshot(root), before);
});
