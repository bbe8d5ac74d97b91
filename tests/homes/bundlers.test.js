// No bundler gets any configuration beyond where its files are.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import * as esbuild from 'esbuild';
import * as vite from 'vite';
import webpack from 'webpack';
import { closeBrowser } from '../support/browser.js';
import { runProgram } from '../support/convert.js';
import { ISOLATION } from '../support/server.js';
import { assertLoads, assertLoadsAt, createSite, FULL, PLAIN, writePage } from './site.js';

after(closeBrowser);

async function assertLoadsOnViteServer(root, loads, config) {
  const options = { host: '127.0.0.1', port: 0, headers: ISOLATION };
  const server = await vite.createServer({ root, logLevel: 'error', server: options, ...config });
  await server.listen();
  await assertLoadsAt(server.resolvedUrls.local[0], loads).finally(() => server.close());
}

/** Makes the model a package named "model", which page.js imports by that name. */
function installAsPackage(site) {
  mkdirSync(join(site, 'node_modules'));
  renameSync(join(site, 'model'), join(site, 'node_modules/model'));
  const page = join(site, 'page.js');
  writeFileSync(page, readFileSync(page, 'utf8').replace('./model/index.js', 'model'));
}

for (const { name, flags, loads } of [PLAIN, FULL]) {
  test(`Vite's dev server, with ${name}`, async () => {
    await assertLoadsOnViteServer(await createSite(flags), loads);
  });

  test(`Vite's build under a strict policy, with ${name}`, async () => {
    const root = await createSite(flags);
    await vite.build({ root, logLevel: 'error' });
    await assertLoads(join(root, 'dist'), loads);
  });

  test(`webpack under a strict policy, with ${name}`, async () => {
    const context = await createSite(flags);
    const path = join(context, 'dist');
    const stats = await promisify(webpack)({ mode: 'production', context, entry: './page.js', output: { path } });
    assert.ok(!stats.hasErrors() && !stats.hasWarnings(), stats.toString('errors-warnings'));
    writePage(path, 'main.js', 'text/javascript');
    await assertLoads(path, loads);
  });
}

test('Vite, with the folder in node_modules', async () => {
  const root = await createSite(FULL.flags);
  installAsPackage(root);
  await assertLoadsOnViteServer(root, FULL.loads);
  await assertLoadsOnViteServer(root, FULL.loads, { optimizeDeps: { exclude: ['model'] } });
  await vite.build({ root, logLevel: 'error' });
  await assertLoads(join(root, 'dist'), FULL.loads);
});

test('esbuild with --inline, and without it an error that says what is missing', async () => {
  const bundle = async (flags, format) => {
    const site = await createSite(flags);
    const outdir = join(site, 'dist');
    const { warnings } = await esbuild.build({ entryPoints: [join(site, 'page.js')], bundle: true, format, outdir });
    assert.deepEqual(warnings, []);
    writePage(outdir, 'page.js');
    return outdir;
  };
  const inlined = await bundle(['--backend', 'wasm,webgl,webgpu', '--inline'], 'iife');
  await assertLoads(inlined, [{}, { backend: 'webgl' }, { backend: 'webgpu' }]);
  await assert.rejects(assertLoads(await bundle(PLAIN.flags, 'esm'), PLAIN.loads), /Could not get .*404.*bundler/);
});

test('the workerd condition picks workerd.js', async () => {
  const site = await createSite([]);
  installAsPackage(site);
  const args = ['--conditions=workerd', '--input-type=module', '-e', 'console.log(import.meta.resolve("model"))'];
  assert.match((await runProgram(process.execPath, args, { cwd: site })).stdout, /model\/workerd\.js\n/);
});
