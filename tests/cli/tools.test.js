// The native build's outside tools: missing, failing and interrupted. The npm package has none of them.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { CONVERT_MODEL, convert, scratchFolder, withSettings, writeGraph } from '../support/convert.js';
import { mockTool, snapshot } from '../support/files.js';
import { assertFails, projectWith, SCALED } from './fixtures.js';

const model = writeGraph(SCALED);
const earlier = await convert(model, ['--backend', 'webgl', '--emit-source', '--report']);
const project = () => projectWith(earlier);

test('a missing tool is named, and nothing is written', async () => {
  const cwd = scratchFolder();
  for (const [message, settings] of [
    [/NETKILN_EMXX names \/nowhere\/em\+\+.*emscripten=/s, { NETKILN_EMXX: '/nowhere/em++' }],
    [/NETKILN_EIGEN names \/nowhere/, { NETKILN_EIGEN: '/nowhere' }],
  ]) {
    await assertFails([model], 1, message, { cwd, ...withSettings(settings) });
  }
  assert.deepEqual(readdirSync(cwd), []);
});

test('a failing em++ is quoted, and changes nothing', async () => {
  const { root, out, tmp } = project();
  const before = snapshot(root);
  const settings = withSettings({ TMPDIR: tmp, NETKILN_EMXX: mockTool('em++', 'echo out of cheese; exit 3') });
  await assertFails([model, '-o', out], 1, /out of cheese/, settings);
  await assertFails([model, '-o', join(root, 'new/deep')], 1, /out of cheese/, settings);
  assert.deepEqual(snapshot(root), before);
});

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  test(`${signal} ends the compiler too, and changes nothing`, { timeout: 50_000 }, async () => {
    const { root, out, tmp } = project();
    const before = snapshot(root);
    const pidFile = join(scratchFolder(), 'pid');
    const script = 'touch "$TMPDIR/litter"; echo $$ >"$PID_FILE.$$"; mv "$PID_FILE.$$" "$PID_FILE"; exec sleep 60';
    const settings = { TMPDIR: tmp, PID_FILE: pidFile, NETKILN_EMXX: mockTool('em++', script) };
    const child = spawn(CONVERT_MODEL, [model, '-o', out], { stdio: 'ignore', ...withSettings(settings) });
    const ended = once(child, 'exit');
    while (!existsSync(pidFile) && child.exitCode === null) await setTimeout(10);
    child.kill(signal);
    assert.deepEqual(await ended, [null, signal]);
    assert.throws(() => process.kill(Number(readFileSync(pidFile, 'utf8')), 0), { code: 'ESRCH' });
    assert.deepEqual(snapshot(root), before);
  });
}
