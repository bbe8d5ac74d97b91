// Programs that import the package. They too must run on the oldest Node, so each is a process of its own.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { build } from 'esbuild';
import { BIN, outputOf } from '../support/convert.js';
import { BARE, PROJECT } from './installed.js';

async function assertPasses(program) {
  const args = [`NETKILN_BIN=${BIN}`, 'node', '--test-reporter=tap', program];
  assert.match(await outputOf(BARE, args, { cwd: PROJECT }), /^# pass [1-9]/m);
}

test('api.js', async () => {
  // tests/support imports TypeScript, which that Node can't read. The banner is for protobufjs.
  const outfile = join(PROJECT, 'api.js');
  await build({
    entryPoints: [join(import.meta.dirname, 'api.js')],
    outfile,
    bundle: true,
    external: ['netkiln'],
    platform: 'node',
    format: 'esm',
    banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
  });
  await assertPasses(outfile);
});

test('smoke.js', () => assertPasses(join(import.meta.dirname, 'smoke.js')));
