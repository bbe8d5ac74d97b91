import assert from 'node:assert/strict';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sampleFolder } from '../runtime/folders.js';
import { scratchFolder } from '../support/convert.js';
import { resultAt } from '../support/page-result.js';
import { serve } from '../support/server.js';

const STRICT_POLICY = { 'Content-Security-Policy': "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'" };

export const ranOn = (threads, ...notes) => ({ backend: 'wasm', threads, notes });

/** Conversions, each with the options of the loads that page.js is to try. */
export const PLAIN = { name: 'wasm alone', flags: [], loads: [{}] };
export const FULL = {
  name: 'threads and GPUs',
  flags: ['--backend', 'wasm,webgl,webgpu', '--threads'],
  loads: [{}, { threads: 2 }, { backend: 'webgl' }, { backend: 'webgpu' }],
};

export const tool = (name) => join(import.meta.dirname, 'node_modules/.bin', name);

export function writePage(folder, script, type = 'module') {
  writeFileSync(join(folder, 'index.html'), `<!doctype html><script type="${type}" src="./${script}"></script>`);
}

/** A user's project: the apps, the sample converted with `flags` in model/, and a page that starts `script`. */
export async function createSite(flags, script = 'page.js') {
  const site = scratchFolder();
  cpSync(join(import.meta.dirname, 'apps'), site, { recursive: true });
  cpSync(join(import.meta.dirname, '../runtime/sample.js'), join(site, 'sample.js'));
  cpSync(await sampleFolder(flags), join(site, 'model'), { recursive: true });
  writeFileSync(join(site, 'package.json'), '{ "type": "module" }');
  writePage(site, script);
  return site;
}

/** Has the page.js at `url` load and run the model in each way, with no fallback. */
export async function assertLoadsAt(url, loads) {
  const expected = loads.map((options) => ({ ...ranOn(1), ...options }));
  assert.deepEqual(await resultAt(`${url}?${new URLSearchParams({ loads: JSON.stringify(loads) })}`), expected);
}

/** The same for a folder, on an isolated server with a strict policy. */
export async function assertLoads(folder, loads) {
  const server = await serve(folder, { isolated: true, headers: STRICT_POLICY });
  await assertLoadsAt(server.url, loads).finally(server.close);
}
