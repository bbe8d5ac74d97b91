// Runs a converted folder in Node or in Chromium, behind one interface.

import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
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

/**
 * Loads a folder on `host`, 'node' or 'chromium', with load()'s options. Resolves to an object with the model's `run`,
 * `release`, `backend`, `threads` and `notes`. In Chromium it also has the `page`, where the model is `globalThis.model`.
 */
export function openModel(folder, { host = 'node', ...options } = {}) {
  return { node: inNode, chromium: inChromium }[host](folder, options);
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
