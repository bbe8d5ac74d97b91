// A user's project, in which netkiln and the bundlers are links to those of the checkout.

import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT, runProgram, scratchFolder } from '../support/convert.js';
import { write } from '../support/files.js';

export const TOOLS = join(ROOT, 'tests/homes/node_modules');

export const importTool = (path) => import(pathToFileURL(join(TOOLS, path)));

/** Runs y = x * factors on [1, 10], and tells what it ran on. */
const RUN = `export async function run(load, options) {
  const model = await load(options);
  const [y] = Object.values(await model.run({ x: { data: [1, 10], dims: [1, 2] } }));
  await model.release();
  return { y: [...y.data], backend: model.backend, threads: model.threads };
}`;

export const ran = (y, backend = 'webgl', threads = 1) => ({ y, backend, threads });

export const pageFor = (script, type = 'module') => `<!doctype html><script type="${type}" src="${script}"></script>`;

/** A script that puts the result of model.onnx in `globalThis.result`. */
export const mainScript = (options = {}) => `import { load } from './model.onnx';
import { run } from './run.js';
globalThis.result = run(load, ${JSON.stringify(options)});`;

export function createProject(files, { linksNetkiln = true } = {}) {
  const root = join(scratchFolder(), "Zoë's app");
  write(root, { 'package.json': '{ "type": "module" }', 'run.js': RUN, 'main.js': mainScript(), ...files });
  write(root, { 'index.html': pageFor('./main.js') });
  mkdirSync(join(root, 'node_modules'));
  if (linksNetkiln) symlinkSync(ROOT, join(root, 'node_modules/netkiln'));
  for (const name of ['vite', 'vitest']) symlinkSync(join(TOOLS, name), join(root, 'node_modules', name));
  return root;
}

/** For Vite's configuration. `lines` gets what the plugin logs, and every warning. */
export function loggerInto(lines) {
  const ignore = () => {};
  // That warning depends on the machine's speed.
  const warn = (line) => void (line.includes('PLUGIN_TIMINGS') || lines.push(line));
  const info = (line) => (line.startsWith('netkiln') ? warn(line) : undefined);
  return { info, warn, warnOnce: warn, error: ignore, clearScreen: ignore };
}

/** What a bundle puts in `globalThis.result` in Node, when it is started from another folder. */
export async function resultInNode(bundle) {
  const script = 'await import(process.argv[1]); console.log(JSON.stringify(await globalThis.result))';
  const args = ['--input-type=module', '-e', script, pathToFileURL(bundle).href];
  const { status, stdout, stderr } = await runProgram(process.execPath, args, { cwd: scratchFolder() });
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}
