// The archive that `make package` has built, and `make install` from a clone, each far from any checkout.

import assert from 'node:assert/strict';
import { existsSync, globSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { BUILDS } from '../support/configurations.js';
import { BIN, outputOf, ROOT, runProgram, scratchFolder, withSettings, writeGraph } from '../support/convert.js';
import { mockTool } from '../support/files.js';

/** Moves the prefix, and then uses it through a link, as one on PATH would be. */
async function checkInstallation(original) {
  const prefix = join(scratchFolder(), 'déplacé ici');
  renameSync(original, prefix);
  const program = join(scratchFolder(), 'convert-model');
  symlinkSync(join(prefix, 'bin/convert-model'), program);

  const libraries = await outputOf('ldd', [join(prefix, 'bin/convert-model')]);
  const outside = libraries.split('\n').filter((line) => line.includes('=>') && !line.includes(prefix));
  assert.deepEqual(
    outside.filter((line) => !/^\s*lib(c|m|dl|rt|pthread)\.so/.test(line)),
    [],
  );

  const share = join(prefix, 'share/netkiln');
  const notices = readFileSync(join(share, 'licenses/README.md'), 'utf8');
  for (const library of readdirSync(join(prefix, 'lib/netkiln'))) {
    assert.ok(notices.includes(`\`${library.split(/[._]/)[0]}\``), `${library} has no licence`);
  }
  for (const [, file] of notices.matchAll(/`(\S+\.txt)`/g)) assert.ok(existsSync(join(share, 'licenses', file)), file);
  assert.match(readFileSync(join(share, 'LICENSE'), 'utf8'), /^MIT License/);

  const model = writeGraph({
    inputs: [{ name: 'x', type: 'float32', dims: [9, 9] }],
    nodes: [{ op: 'MatMul', inputs: ['x', 'x'], outputs: ['y'] }],
    outputs: ['y'],
  });
  const cwd = scratchFolder();
  assert.match(await outputOf(program, [model, '--kernels', 'eigen', '--verify'], { cwd, env: {} }), /Verified/);

  const echo = withSettings({ NETKILN_EMXX: mockTool('em++', 'echo "$@"; exit 1') });
  const { stderr } = await runProgram(program, [model, '--kernels', 'eigen'], { cwd, ...echo });
  assert.ok(stderr.includes(join(share, 'eigen')), `it uses another Eigen than its own: ${stderr}`);

  const noEmscripten = { cwd, ...withSettings({ NETKILN_EMXX: '/nowhere/em++' }) };
  assert.match((await runProgram(program, [model], noEmscripten)).stderr, /needs Emscripten.*micromamba create/s);
  for (const backend of new Set(BUILDS.map((build) => build.backend)).difference(new Set(['wasm']))) {
    assert.match(await outputOf(program, [model, '--backend', backend, '--verify'], noEmscripten), /Verified/);
  }
}

test('the archive works wherever it is unpacked', async () => {
  const cwd = scratchFolder();
  await outputOf('tar', ['xf', ...globSync(join(BIN, '../netkiln-*.tar.gz'))], { cwd });
  await checkInstallation(join(cwd, ...readdirSync(cwd)));
});

test('an installation outlives its clone', async () => {
  const [clone, prefix] = [scratchFolder(), scratchFolder()];
  await outputOf('git', ['clone', '--quiet', `file://${ROOT}`, clone]);
  await outputOf('make', ['install', `PREFIX=${prefix}`], { cwd: clone, ...withSettings({ MAKEFLAGS: '' }) });
  rmSync(clone, { recursive: true });
  await checkInstallation(prefix);
});
