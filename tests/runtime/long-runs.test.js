// Memory stays flat and nothing leaks. A back end joins these tests through TARGETS.

import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { watchGpu } from '../gpu/watch.js';
import { closeBrowser } from '../support/browser.js';
import { sampleFolder } from './folders.js';
import { openHost, TARGETS } from './hosts.js';

after(closeBrowser);

/** More than compiled code and caches add, and less than a small object left behind by each run. */
const HEAP_SLACK = 500_000;

/** In the host: defines `holdings()`, which tells what exists outside the JavaScript heap. */
function watchHoldings() {
  if (globalThis.holdings) return;
  const memories = [];
  WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
    construct(Memory, args) {
      const memory = new Memory(...args);
      memories.push(new WeakRef(memory));
      return memory;
    },
  });
  globalThis.holdings = () => ({
    wasmBytes: memories.reduce((sum, memory) => sum + (memory.deref()?.buffer.byteLength ?? 0), 0),
    gpuObjects: globalThis.gpu?.live.size,
  });
}

async function measure(host) {
  const { heapBytes, workers } = await host.usage();
  return { heapBytes, held: { workers, ...(await host.evaluate(() => globalThis.holdings())) } };
}

/** Workers end, and memories are collected, a little after they are let go. */
async function assertReturnsTo(host, before, slack) {
  for (let tries = 1; ; tries++) {
    const now = await measure(host);
    try {
      assert.deepEqual(now.held, before.held);
      assert.ok(now.heapBytes - before.heapBytes < slack, `the heap grew by ${now.heapBytes - before.heapBytes} bytes`);
      return;
    } catch (error) {
      if (tries === 50) throw error;
      await sleep(200);
    }
  }
}

async function runMany({ sampleFeeds, sampleOutputs, checkOutputs }, runs) {
  const batches = [1, 37, 2, 0, 300, 8, 8, 64, 5, 19, 3];
  const cases = batches.map((batch) => [sampleFeeds(batch), sampleOutputs(batch)]);
  for (let run = 0; run < runs; run++) {
    const [feeds, expected] = cases[run % cases.length];
    checkOutputs(await globalThis.model.run(feeds), expected);
  }
}

async function cycle({ load, sampleFeeds, sampleOutputs, checkOutputs }, { options, cycles }) {
  const expected = sampleOutputs();
  for (let i = 0; i < cycles; i++) {
    const model = await load(options);
    if (model.notes.length) throw new Error(model.notes[0].message);
    checkOutputs(await model.run(sampleFeeds()), expected);
    await model.release();
    // An application may well keep the object.
    globalThis.model = model;
  }
}

// In software a GPU takes minutes over these, so they have targets of their own, and CI does a tenth.
const { ON_GPU, FULL } = process.env;
const chosen = TARGETS.filter(({ onGpu = false }) => onGpu === (ON_GPU === '1'));
const [RUNS, CYCLES] = ON_GPU && !FULL ? [1000, 20] : [10_000, 200];

for (const { name, host: hostName, flags, options } of chosen) {
  test(`long runs: ${name}`, async (t) => {
    const host = await openHost(t, hostName, await sampleFolder(flags));
    await host.evaluate(watchHoldings);
    await host.evaluate(watchGpu);
    const empty = await measure(host);

    await t.test(`${RUNS} runs with changing shapes`, async () => {
      await host.evaluate(async ({ load }, options) => {
        globalThis.model = await load(options);
      }, options);
      await host.evaluate(runMany, 200);
      const before = await measure(host);
      assert.notDeepEqual(before.held, empty.held, 'the test sees nothing of what this back end holds');
      await host.evaluate(runMany, RUNS);
      await assertReturnsTo(host, before, HEAP_SLACK);
      await host.evaluate(() => globalThis.model.release());
    });

    await t.test(`${CYCLES} cycles of load and release`, async () => {
      await host.evaluate(cycle, { options, cycles: 10 });
      const { heapBytes } = await measure(host);
      await host.evaluate(cycle, { options, cycles: CYCLES });
      await assertReturnsTo(host, { heapBytes, held: empty.held }, HEAP_SLACK);
    });
  });
}
