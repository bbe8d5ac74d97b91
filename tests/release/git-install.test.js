// `npm install` of this repository's HEAD, which builds the package with the toolchain on the way.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { outputOf, ROOT, scratchFolder, withSettings } from '../support/convert.js';

test('an installation from git converts a model', async () => {
  const cwd = scratchFolder();
  const options = { cwd, ...withSettings({ MAKEFLAGS: '' }) };
  writeFileSync(join(cwd, 'package.json'), '{}');
  await outputOf('npm', ['install', `git+${pathToFileURL(ROOT)}`], options);

  const digits = join(ROOT, 'examples/digits/digits.onnx');
  assert.match(await outputOf(join(cwd, 'node_modules/.bin/convert-model'), [digits, '--verify'], options), /Verified/);
  await outputOf(process.execPath, [join(ROOT, 'tests/npm/smoke.js')], options);
});
