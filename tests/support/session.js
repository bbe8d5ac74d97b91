// Runs a converted folder in Node, Chromium or Deno, behind one interface.

import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { fromArrays, withArrays } from './arrays-in-json.js';
import { openPage } from './browser.js';
import { serve } from './server.js';

async function inNode(folder, options) {
  const { load } = await import(pathToFileURL(join(folder, 'index.js')));
  return load(options);
}

/** Playwright keeps only an error's text, so the page hands errors over as values. */
async function evaluate(page, work, argument) {
  const { value, error } = await page.evaluate(work, argument);
  if (error) throw Object.assign(new Error(error.message), error);
  return value;
}

async function inChromium(folder, options) {
  const server = await serve(folder, { isolated: true });
  let page;
  const close = () => Promise.all([page?.close(), server.close()]);
  try {
    page = await openPage(`${server.url}blank`);
    const facts = await evaluate(
      page,
      async (options) => {
        globalThis.settle = (promise) =>
          promise.then(
            (value) => ({ value }),
            ({ name, message, code }) => ({ error: { name, message, code } }),
          );
        const { load } = await import('/index.js');
        const { value: model, error } = await globalThis.settle(load(options));
        globalThis.model = model;
        return { error, value: model && { backend: model.backend, threads: model.threads, notes: model.notes } };
      },
      options,
    );
    return {
      ...facts,
      page,
      run: (feeds) => evaluate(page, (feeds) => globalThis.settle(globalThis.model.run(feeds)), feeds),
      release: () => page.evaluate(() => globalThis.model.release()).finally(close),
    };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Deno's WebGPU is wgpu, as Firefox's is. It runs on lavapipe, Mesa's software Vulkan. Each message is a line. */
async function inDeno(folder, options) {
  const [deno, script] = ['../homes/node_modules/.bin/deno', 'deno-host.js'].map((path) =>
    join(import.meta.dirname, path),
  );
  const env = { ...process.env, DENO_NO_UPDATE_CHECK: '1', DENO_DIR: join(folder, 'deno'), XDG_RUNTIME_DIR: folder };
  const child = spawn(deno, ['run', '--allow-read', '--unstable-webgpu', script], { env, stdio: ['pipe', 'pipe', 2] });
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function ask(...question) {
    child.stdin.write(`${JSON.stringify(question, withArrays)}\n`);
    const { value, error } = JSON.parse(
      (await answers.next()).value ?? '{ "error": { "message": "Deno ended" } }',
      fromArrays,
    );
    if (error) throw Object.assign(new Error(error.message), error);
    return value;
  }
  const release = async () => void child.kill();
  const facts = await ask('load', pathToFileURL(join(folder, 'index.js')), options).catch((error) => {
    release();
    throw error;
  });
  return { ...facts, run: (feeds) => ask('run', feeds), release };
}

/**
 * Loads a folder on `host`, 'node', 'chromium' or 'deno', with load()'s options. Resolves to an object with the model's `run`,
 * `release`, `backend`, `threads` and `notes`. In Chromium it also has the `page`, where the model is `globalThis.model`.
 */
export function openModel(folder, { host = 'node', ...options } = {}) {
  return { node: inNode, chromium: inChromium, deno: inDeno }[host](folder, options);
}

/** Loads, runs once and releases. */
export async function runOnce(folder, feeds, options) {
  const model = await openModel(folder, options);
  try {
    return await model.run(feeds);
  } finally {
    await model.release();
  }
}
