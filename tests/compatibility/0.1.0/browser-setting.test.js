// A relative path to the browser starts from the user's folder.

import assert from 'node:assert/strict';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { convertModel, scratchFolder } from '../today.js';
import { DENSE } from './common.js';

for (const [name, settings] of [
  ['NETKILN_BROWSER=./bin/browser', { NETKILN_BROWSER: './bin/browser' }],
  ['NETKILN_BROWSER=bin/browser', { NETKILN_BROWSER: 'bin/browser' }],
  ['a relative folder on PATH', { NETKILN_BROWSER: 'browser', PATH: `bin:${process.env.PATH}` }],
]) {
  test(`the browser is found through ${name}`, async () => {
    const cwd = scratchFolder();
    mkdirSync(join(cwd, 'bin'));
    // It leaves a mark and ends, which fails the verification.
    writeFileSync(join(cwd, 'bin/browser'), '#!/bin/sh\n: >"$0.started"\n', { mode: 0o755 });
    const env = { ...process.env, ...settings };
    const { status, stderr } = await convertModel([DENSE, '--backend', 'webgl', '--verify'], { cwd, env });
    assert.ok(existsSync(join(cwd, 'bin/browser.started')), stderr);
    assert.equal(status, 1);
  });
}
