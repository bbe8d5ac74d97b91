// Failures that a whole conversion can't be made to meet, tried on the package's sources.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { test } from 'node:test';
import { compileModule, loadClang } from '../../npm/src/clang.ts';
import { rename } from '../../npm/src/node/disk.ts';

for (const [name, platform, codes, expected] of [
  ['is tried again on Windows', 'win32', ['EPERM', 'EACCES', 'EBUSY'], { attempts: 4, code: undefined }],
  ['is given up in the end', 'win32', Array(100).fill('EBUSY'), { attempts: 8, code: 'EBUSY' }],
  ['fails at once if the file is missing', 'win32', ['ENOENT'], { attempts: 1, code: 'ENOENT' }],
  ['fails at once on other systems', 'linux', ['EACCES'], { attempts: 1, code: 'EACCES' }],
]) {
  test(`a failed rename ${name}`, (t) => {
    const outcome = { attempts: 0, code: undefined };
    t.mock.property(process, 'platform', platform);
    t.mock.method(fs, 'renameSync', () => {
      const code = codes[outcome.attempts++];
      if (code) throw Object.assign(new Error(code), { code });
    });
    syncBuiltinESMExports();
    try {
      rename('from', 'to');
    } catch (error) {
      outcome.code = error.code;
    } finally {
      t.mock.restoreAll();
      syncBuiltinESMExports();
    }
    assert.deepEqual(outcome, expected);
  });
}

test('a stack overflow in clang points to the native build, and an error in the source does not', async () => {
  await loadClang();
  const module = { file: 'a.wasm', compile: ['-c', 'a.cpp'], link: [] };
  const failureOf = (value) =>
    compileModule([['a.cpp', `bool f(bool x) { return ${value}; }`]], module).catch((error) => error.message);
  assert.match(await failureOf(`${'!'.repeat(1e6)}x`), /^clang\+\+ failed.*native build/s);
  const mistake = await failureOf('memory');
  assert.match(mistake, /undeclared identifier/);
  assert.doesNotMatch(mistake, /native build/);
});
