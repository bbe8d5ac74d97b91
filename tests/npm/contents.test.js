// What an installation of the package consists of.

import assert from 'node:assert/strict';
import { copyFileSync, existsSync, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { outputOf, ROOT } from '../support/convert.js';
import { BARE, INSTALLED, PROJECT } from './installed.js';

const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));
const sum = (values) => values.reduce((total, value) => total + value, 0);

const modules = join(PROJECT, 'node_modules');
const files = readdirSync(modules, { recursive: true }).map((name) => join(modules, name));
const locked = Object.entries(readJson(PROJECT, 'package-lock.json').packages).filter(([path]) => path !== '');
const manifests = locked.map(([path]) => readJson(PROJECT, path, 'package.json'));

test('the tests run it on the oldest Node that it promises', async () => {
  const oldest = readJson(INSTALLED, 'package.json').engines.node.replace('>=', '');
  assert.equal(await outputOf(BARE, ['node', '--version']), `v${oldest}.0\n`);
});

test('nothing runs at installation, and nothing is native', () => {
  assert.equal(readJson(INSTALLED, 'package.json').scripts, undefined);
  assert.deepEqual(
    locked.filter(([, { hasInstallScript, os, cpu }]) => hasInstallScript || os || cpu),
    [],
  );
  assert.deepEqual(
    files.filter((file) => /\.(node|gyp|so|dll|dylib|exe)$/.test(file)),
    [],
  );
});

test('with its dependencies, it is at most 35 MB to download and 130 MB on disk', async (t) => {
  const others = manifests.filter(({ name }) => name !== 'netkiln').map(({ name, version }) => `${name}@${version}`);
  assert.ok(others.some((name) => name.startsWith('@yowasp/clang@')));
  const packed = await outputOf('npm', ['pack', '--dry-run', '--json', '--prefer-offline', ...others], {
    cwd: PROJECT,
  });
  const download = sum(
    [statSync(join(PROJECT, '../netkiln.tgz')), ...Object.values(JSON.parse(packed))].map(({ size }) => size),
  );
  const disk = sum(files.map((file) => 4096 * Math.ceil(lstatSync(file).size / 4096)));
  t.diagnostic(`${(download / 1e6).toFixed(1)} MB to download, ${(disk / 1e6).toFixed(1)} MB on disk`);
  assert.ok(download <= 35e6 && disk <= 130e6);
});

test('it carries its own licence, and those of all that it bundles', () => {
  assert.match(readFileSync(join(INSTALLED, 'LICENSE'), 'utf8'), /^MIT License/);
  const notices = readFileSync(join(INSTALLED, 'licenses/README.md'), 'utf8');
  const works = ['ONNX', 'Protocol Buffers', '{fmt}', 'JSON for Modern C++', 'CLI11', 'Eigen', 'Emscripten', 'musl'];
  // The compiler's script names each package that it holds in a comment.
  const script = readFileSync(join(modules, '@yowasp/clang/gen/bundle.js'), 'utf8');
  const held = Array.from(script.matchAll(/^\/\/ node_modules\/((?:@[^/]+\/)?[^/]+)/gm), ([, name]) => name);
  assert.ok(held.includes('@yowasp/runtime'));
  for (const work of [...works, 'libc++', 'compiler-rt', 'LLVM', 'wasi-libc', 'YoWASP', ...held])
    assert.ok(notices.includes(`| ${work}`), work);
  const named = new Set(Array.from(notices.matchAll(/`(\S+\.txt)`/g), ([, file]) => file));
  assert.deepEqual(new Set(readdirSync(join(INSTALLED, 'licenses'))), named.add('README.md'));
});

test('every export exists', () => {
  const paths = (entry) => (typeof entry === 'string' ? [entry] : Object.values(entry).flatMap(paths));
  for (const path of paths(readJson(INSTALLED, 'package.json').exports))
    assert.ok(existsSync(join(INSTALLED, path)), path);
});

test('both names start the command line', async () => {
  const { version } = readJson(INSTALLED, 'package.json');
  for (const name of ['convert-model', 'netkiln']) {
    assert.equal(
      await outputOf(BARE, [join(modules, '.bin', name), '--version']),
      `convert-model (netkiln) ${version}\n`,
    );
  }
});

test('its types accept the right calls, and reject the wrong ones', async () => {
  copyFileSync(join(import.meta.dirname, 'typed.ts'), join(PROJECT, 'typed.ts'));
  const flags = ['--strict', '--noEmit', '--target', 'es2022', '--module', 'nodenext'];
  await outputOf(join(ROOT, 'node_modules/.bin/tsc'), [...flags, 'typed.ts'], { cwd: PROJECT });
});
