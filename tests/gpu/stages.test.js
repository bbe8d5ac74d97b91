// What stages and state cost on a GPU in read-backs, and what becomes of them when it is lost.

import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { nodesOf } from '../operators/single.js';
import { closeBrowser } from '../support/browser.js';
import { convert } from '../support/convert.js';
import { input, tensor } from '../support/tensors.js';
import { liveObjects, openWatched } from './page.js';

after(closeBrowser);

const BOTH = ['--backend', 'webgl,webgpu'];

/** Doubles x so many times, and finds the elements that have then passed 10. */
const STAGED = await convert(
  {
    inputs: [input('x', ['n']), input('trips', [], 'int64')],
    constants: [{ name: 'ten', ...tensor([], [10]) }],
    nodes: nodesOf(
      [
        'Loop',
        'trips  x',
        'last',
        {
          body: {
            inputs: [input('i', [], 'int64'), input('go', [], 'bool'), input('before', ['n'])],
            nodes: nodesOf(['Identity', 'go', 'again'], ['Add', 'before before', 'after']),
            outputs: ['again', 'after'],
          },
        },
      ],
      ['Greater', 'last ten', 'passed'],
      ['NonZero', 'passed', 'found'],
    ),
    outputs: ['found'],
  },
  BOTH,
);

/** Keeps all rows that it was fed, and how many runs there were. */
const STATEFUL = await convert(
  {
    inputs: [input('x', ['rows', 6]), input('past', ['length', 6]), input('count', [1])],
    constants: [{ name: 'one', ...tensor([1], [1]) }],
    nodes: nodesOf(
      ['Concat', 'past x', 'present', { axis: 0 }],
      ['ReduceSum', 'present', 'sum'],
      ['Add', 'count one', 'next'],
    ),
    outputs: ['sum', 'present', 'next'],
  },
  [...BOTH, '--state', 'past=present', '--state', 'count=next'],
);

for (const backend of ['webgl', 'webgpu']) {
  const readBack = backend === 'webgl' ? 'getBufferSubData' : 'mapAsync';

  describe(backend, () => {
    test('a counted loop reads nothing back, and a size from data one number', async (t) => {
      const host = await openWatched(t, STAGED);
      const [found, calls] = await host.evaluate(async ({ load }, backend) => {
        const model = await load({ backend });
        gpu.calls = {};
        const { found } = await model.run({ x: { data: [1, 1e-20, 0, 2 ** -36], dims: [4] }, trips: { data: [40] } });
        await model.release();
        return [`${found.data}`, gpu.calls];
      }, backend);
      assert.deepEqual([found, calls[readBack]], ['0,3', 2]);
      assert.deepEqual(await liveObjects(host), []);
    });

    test('a loss between stages rejects that run alone', async (t) => {
      const host = await openWatched(t, STAGED);
      const [lost, found] = await host.evaluate(async ({ load }, backend) => {
        const model = await load({ backend });
        const [owner, name] = backend === 'webgl' ? [WebGL2RenderingContext, 'getBufferSubData'] : [GPUBuffer, 'unmap'];
        const finishReading = owner.prototype[name];
        owner.prototype[name] = function (...args) {
          owner.prototype[name] = finishReading;
          finishReading.apply(this, args);
          gpu.lose();
        };
        const run = () => model.run({ x: { data: [1, 6], dims: [2] }, trips: { data: [1] } });
        return [await outcome(run()), `${(await run()).found.data}`];
      }, backend);
      assert.match(lost, /^DEVICE_LOST/);
      assert.equal(found, '1');
    });

    test('a cache grows on the device, and only what is fed goes up', async (t) => {
      const host = await openWatched(t, STATEFUL);
      const seen = await host.evaluate(async ({ load }, backend) => {
        const model = await load({ backend });
        const step = async (rows, value) =>
          (await model.run({ x: { data: new Float32Array(rows * 6).fill(value), dims: [rows, 6] } })).sum.data[0];
        const sums = [await step(1, 1), await step(1500, 2), await step(900, 3)];
        gpu.calls = {};
        sums.push(await step(1, 4));
        const { calls } = gpu;
        gpu.calls = {};
        const [cache, count] = await Promise.all(model.state.map((state) => state.download()));
        const read = await outcome(Promise.try(model.state[0].read));
        return {
          sums,
          calls,
          dims: cache.dims,
          column: [0, 1, 1501, 2401].map((row) => cache.data[6 * row + 5]),
          count: count.data[0],
          read,
        };
      }, backend);
      const { calls, read, ...values } = seen;
      assert.deepEqual(values, { sums: [6, 18006, 34206, 34230], dims: [2402, 6], column: [1, 2, 3, 4], count: 4 });
      // WebGPU also writes its uniforms with this call.
      assert.deepEqual([calls[readBack], calls.texSubImage3D ?? calls.writeBuffer - 1], [1, 1]);
      assert.match(read, /^UNSUPPORTED: .*download/);
    });

    test('state that was lost is missed until reset()', async (t) => {
      const host = await openWatched(t, STATEFUL);
      const [lost, sum] = await host.evaluate(async ({ load }, backend) => {
        const model = await load({ backend });
        const step = () => model.run({ x: { data: [1, 1, 1, 1, 1, 1], dims: [1, 6] } });
        await step();
        gpu.lose();
        await new Promise((resume) => setTimeout(resume, 100));
        const lost = [await outcome(step()), await outcome(step()), await outcome(model.state[0].download())];
        await model.reset();
        return [lost, (await step()).sum.data[0]];
      }, backend);
      for (const message of lost) assert.match(message, /^DEVICE_LOST: .*state was lost.*reset\(\)/);
      assert.equal(sum, 6);
    });
  });
}
