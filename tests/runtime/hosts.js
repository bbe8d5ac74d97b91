// Runs a test's function next to a converted folder, in this process or in a page, and watches what it leaves behind.

import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { openPage } from '../support/browser.js';
import { serve } from '../support/server.js';
import * as sample from './sample.js';

/** Where the tests that hold for every back end run. `flags` are the conversion's, and `options` are load()'s. */
export const TARGETS = [
  { name: 'wasm in Node', host: 'node', flags: ['--threads'], options: {} },
  { name: 'wasm in Chromium', host: 'chromium', flags: ['--threads'], options: {} },
  { name: 'two wasm threads in Node', host: 'node', flags: ['--threads'], options: { threads: 2 } },
  { name: 'two wasm threads in Chromium', host: 'chromium', flags: ['--threads'], options: { threads: 2 } },
  { name: 'WebGL', host: 'chromium', flags: ['--backend', 'webgl'], options: {}, onGpu: true },
  { name: 'WebGPU', host: 'chromium', flags: ['--backend', 'webgpu'], options: {}, onGpu: true },
];

export const importFolder = (folder, file = 'index.js') => import(pathToFileURL(join(folder, file)));

let nodeWorkers = 0;
process.on('worker', (worker) => {
  nodeWorkers++;
  worker.on('exit', () => nodeWorkers--);
});

async function inNode(folder) {
  const scope = { ...(await importFolder(folder)), ...sample };
  return {
    evaluate: async (work, argument) => work(scope, argument),
    async usage() {
      setFlagsFromString('--expose-gc');
      // A WeakRef keeps its target until the current task ends.
      await new Promise(setImmediate);
      runInNewContext('gc')();
      return { heapBytes: process.memoryUsage().heapUsed, workers: nodeWorkers };
    },
    close() {},
  };
}

async function inChromium(folder, serverOptions) {
  copyFileSync(join(import.meta.dirname, 'sample.js'), join(folder, 'sample.js'));
  const server = await serve(folder, { isolated: true, ...serverOptions });
  const page = await openPage(`${server.url}blank`);
  await page.evaluate(async () => {
    globalThis.scope = { ...(await import('/index.js')), ...(await import('/sample.js')) };
  });
  return {
    page,
    server,
    evaluate: (work, argument) => page.evaluate(`(${work})(scope, ${JSON.stringify(argument)})`),
    async usage() {
      const devtools = await page.context().newCDPSession(page);
      await devtools.send('HeapProfiler.collectGarbage');
      const { usedSize } = await devtools.send('Runtime.getHeapUsage');
      await devtools.detach();
      return { heapBytes: usedSize, workers: page.workers().length };
    },
    close: () => Promise.all([page.close(), server.close()]),
  };
}

/**
 * Resolves to `{ evaluate, usage }`, which last until the test `t` ends. `evaluate(work, argument)` calls `work` with
 * the exports of index.js and sample.js, and with the argument. It may use nothing else from around it. `usage()`
 * collects garbage, and gives `{ heapBytes, workers }`.
 */
export async function openHost(t, name, folder, serverOptions) {
  const host = await { node: inNode, chromium: inChromium }[name](folder, serverOptions);
  t.after(host.close);
  return host;
}
