// The package in Windows Node, under Wine.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { closeSync, cpSync, existsSync, globSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { PROJECT } from '../npm/installed.js';
import { outputOf, ROOT, scratchFolder } from '../support/convert.js';

/** npm has no Windows build of Node 20.16. */
const node = join((await outputOf(join(ROOT, 'scripts/npm-node'), ['win-x64', '20.17.0'])).trim(), 'node.exe');
const prefix = scratchFolder();
const env = {
  ...process.env,
  WINEPREFIX: prefix,
  WINEDEBUG: '-all',
  WINEDLLOVERRIDES: 'mscoree,mshtml=',
  LC_ALL: 'C.UTF-8',
};

/** The output goes through a file, because Node can't write to a pipe of the host's under Wine. */
function wine(args, cwd = prefix) {
  const log = join(scratchFolder(), 'log');
  const file = openSync(log, 'w');
  const { status } = spawnSync('wine', args, { cwd, env, stdio: ['ignore', file, file], timeout: 900_000 });
  closeSync(file);
  return { status, printed: readFileSync(log, 'utf8') };
}

after(() => spawnSync('wineserver', ['--wait'], { env }));
assert.equal(wine(['winecfg', '-v', 'win10']).status, 0);

const FOLDER = 'C:\\Mes modèles';
const folder = join(prefix, 'drive_c/Mes modèles');
cpSync(PROJECT, folder, { recursive: true });
const convertModel = (...args) => wine([node, `${FOLDER}\\node_modules\\netkiln\\dist\\cli.js`, ...args]);

for (const name of ['mnist', 'ultraface_rfb320']) {
  cpSync(join(process.env.CASES, 'models', name), join(folder, name), { recursive: true });
  test(`converts and verifies ${name}`, () => {
    const [source, out] = [`${FOLDER}\\${name}`, `${FOLDER}\\déjà converti\\${name}\\`];
    const { status, printed } = convertModel(`${source}\\model.onnx`, '-o', out, '--verify', source);
    assert.equal(status, 0, printed);
    assert.match(printed, /Verified against C:.Mes modèles.*relaxed SIMD +largest error.*SIMD128 +largest error/s);
    assert.ok(existsSync(join(folder, 'déjà converti', name, 'simd.wasm')));
    assert.deepEqual(globSync('**/.netkiln-*', { cwd: join(prefix, 'drive_c') }), []);
  });
}

test('says that there is no browser, and no such drive', () => {
  const args = [`${FOLDER}\\mnist\\model.onnx`, '--backend', 'webgl', '-o'];
  assert.match(convertModel(...args, `${FOLDER}\\gpu`, '--verify').printed, /None was found/);
  assert.match(convertModel(...args, 'Q:\\gpu').printed, /Q:.* is not a folder/);
});

test('passes the smoke test', () => {
  cpSync(join(ROOT, 'tests/npm/smoke.js'), join(folder, 'smoke.js'));
  const { status, printed } = wine([node, 'smoke.js'], folder);
  assert.equal(status, 0, printed);
});
