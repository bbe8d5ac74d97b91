import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder, tsc } from '../today.js';
import { convert, DENSE, fixture } from './common.js';

test('typed code compiles against a converted folder', async () => {
  const cwd = scratchFolder();
  await convert(DENSE, [], join(cwd, 'node_modules/dense'));
  cpSync(fixture('typed.mts'), join(cwd, 'typed.mts'));
  const flags = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', '--lib', 'es2022,dom'];
  const { status, stdout } = await tsc([...flags, 'typed.mts'], { cwd });
  assert.deepEqual({ status, stdout }, { status: 0, stdout: '' });
});
