// A signal during a conversion ends the compilers and removes their files, and the bundler ends as it would have.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { scratchFolder, withSettings } from '../support/convert.js';
import { scaling } from '../support/onnx.js';
import { assertGone, childrenOf, commandOf } from '../support/processes.js';
import { createProject } from './project.js';

const compilersOf = (pid) => childrenOf(pid).filter((child) => commandOf(child).includes('node-clang.js'));

/** This is how the package signal-exit listens, which many tools use. */
const IF_ALONE = `process.on('SIGINT', () => {
  if (process.listenerCount('SIGINT') === 1) process.removeAllListeners('SIGINT').kill(process.pid, 'SIGINT');
});`;

for (const [name, signal, prelude, expected] of [
  ['Ctrl-C', 'SIGINT', '', [null, 'SIGINT']],
  ['SIGTERM', 'SIGTERM', '', [null, 'SIGTERM']],
  ['SIGHUP', 'SIGHUP', '', [null, 'SIGHUP']],
  [
    'a listener that takes its time',
    'SIGTERM',
    "process.once('SIGTERM', () => setTimeout(process.exit, 500, 7));",
    [7, null],
  ],
  ['a listener that acts only if it is alone', 'SIGINT', IF_ALONE, [null, 'SIGINT']],
]) {
  test(`nothing is left after ${name}`, async () => {
    const script = `import { build } from ${JSON.stringify(import.meta.resolve('esbuild'))};
      import netkiln from 'netkiln/esbuild';
      ${prelude}
      const config = { entryPoints: ['main.js'], bundle: true, outdir: 'site', logLevel: 'silent' };
      await build({ ...config, plugins: [netkiln()] }).catch(() => {});`;
    const cwd = createProject({ 'model.onnx': scaling([2, 3]), 'build.js': script });
    const tmp = scratchFolder();
    const child = spawn(process.execPath, ['build.js'], { cwd, stdio: 'ignore', ...withSettings({ TMPDIR: tmp }) });
    const ended = once(child, 'exit');
    while (child.exitCode === null && compilersOf(child.pid).length === 0) await setTimeout(10);
    const compilers = compilersOf(child.pid);
    child.kill(signal);
    assert.deepEqual(await ended, expected);
    await assertGone(compilers);
    assert.deepEqual(readdirSync(tmp), []);
  });
}
