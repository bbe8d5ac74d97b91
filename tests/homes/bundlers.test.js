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
import { createSite, ranOn, resultAt, resultOf, STRICT_POLICY, writePage } from './site.js';

after(closeBrowser);

const strictServer = { isolated: true, headers: STRICT_POLICY };

async function onViteServer(root, query, config) {
  const options = { host: '127.0.0.1', port: 0, headers: ISOLATION };
  const server = await vite.createServer({ root, logLevel: 'error', server: options, ...config });
  await server.listen();
  return resultAt(server.resolvedUrls.local[0] + query).finally(() => server.close());
}

/** Makes the model a package named "model", which page.js imports by that name. */
function installAsPackage(site) {
  mkdirSync(join(site, 'node_modules'));
  renameSync(join(site, 'model'), join(site, 'node_modules/model'));
  const page = join(site, 'page.js');
  writeFileSync(page, readFileSync(page, 'utf8').replace('./model/index.js', 'model'));
}

for (const [flags, threads] of [
  [[], 1],
  [['--threads'], 2],
]) {
  const query = `?threads=${threads}`;

  test(`Vite's dev server, on ${threads}`, async () => {
    assert.deepEqual(await onViteServer(await createSite(flags), query), ranOn(threads));
  });

  test(`Vite's build under a strict policy, on ${threads}`, async () => {
    const root = await createSite(flags);
    await vite.build({ root, logLevel: 'error' });
    assert.deepEqual(await resultOf(join(root, 'dist'), strictServer, query), ranOn(threads));
  });

  test(`webpack under a strict policy, on ${threads}`, async () => {
    const context = await createSite(flags);
    const path = join(context, 'dist');
    const stats = await promisify(webpack)({ mode: 'production', context, entry: './page.js', output: { path } });
    assert.ok(!stats.hasErrors() && !stats.hasWarnings(), stats.toString('errors-warnings'));
    writePage(path, 'main.js', 'text/javascript');
    assert.deepEqual(await resultOf(path, strictServer, query), ranOn(threads));
  });
}

test('Vite, with the folder in node_modules', async () => {
  const root = await createSite(['--threads']);
  installAsPackage(root);
  assert.deepEqual(await onViteServer(root, '?threads=2'), ranOn(2));
  assert.deepEqual(await onViteServer(root, '?threads=2', { optimizeDeps: { exclude: ['model'] } }), ranOn(2));
  await vite.build({ root, logLevel: 'error' });
  assert.deepEqual(await resultOf(join(root, 'dist'), strictServer, '?threads=2'), ranOn(2));
});

test('esbuild with --inline, and without it an error that says what is missing', async () => {
  const bundle = async (flags, format) => {
    const site = await createSite(flags);
    const outdir = join(site, 'dist');
    const { warnings } = await esbuild.build({ entryPoints: [join(site, 'page.js')], bundle: true, format, outdir });
    assert.deepEqual(warnings, []);
    writePage(outdir, 'page.js');
    return resultOf(outdir, strictServer);
  };
  assert.deepEqual(await bundle(['--inline'], 'iife'), ranOn(1));
  await assert.rejects(bundle([], 'esm'), /Could not get .*404.*bundler/);
});

test('the workerd condition picks workerd.js', async () => {
  const site = await createSite([]);
  installAsPackage(site);
  const args = ['--conditions=workerd', '--input-type=module', '-e', 'console.log(import.meta.resolve("model"))'];
  assert.match((await runProgram(process.execPath, args, { cwd: site })).stdout, /model\/workerd\.js\n/);
});
