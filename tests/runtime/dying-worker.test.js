// Alone in its file, since it has to wait for the runtime's patience to run out.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert } from '../support/convert.js';
import { importFolder } from './hosts.js';
import { sampleFeeds, sampleGraph } from './sample.js';

/** Its stack lies outside the memory, so it traps in the first slice that it takes. */
const DOOMED_WORKER = `
  import { parentPort } from 'node:worker_threads';
  parentPort.on('message', async ({ module, memory }) => {
    const { exports } = await WebAssembly.instantiate(module, { env: { memory, waiting() {} } });
    exports.__stack_pointer.value = -4096;
    parentPort.postMessage('');
    exports.serve();
  });`;

test('a run whose worker dies with a slice in hand rejects, and so does every later one', async () => {
  const folder = await convert(sampleGraph(), ['--threads']);
  writeFileSync(join(folder, 'worker.js'), DOOMED_WORKER);
  const model = await (await importFolder(folder)).load({ threads: 2 });
  assert.equal(model.threads, 2);
  const feeds = sampleFeeds(50_000);
  const runMany = async () => {
    for (let run = 0; run < 2000; run++) await model.run(feeds);
  };
  await assert.rejects(runMany(), { code: 'WORKER_FAILED', message: /load it again/ });
  await assert.rejects(model.run(sampleFeeds(1)), { code: 'WORKER_FAILED' });
  await model.release();
});
