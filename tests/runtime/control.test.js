// If and Loop are the runtime's job. tests/gpu/stages.test.js has what is particular to the GPUs.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertOutputs, tensor } from '../support/tensors.js';
import { assertAllocatesNothing } from './allocation.js';
import { loadGraph } from './folders.js';

const branch = (op) => ({ nodes: [{ op, inputs: ['x'], outputs: [op] }], outputs: [op] });
const control = await loadGraph({
  inputs: [
    { name: 'x', type: 'float32', dims: ['n'] },
    { name: 'flip', type: 'bool', dims: [] },
    { name: 'trips', type: 'int64', dims: [] },
  ],
  nodes: [
    {
      op: 'If',
      inputs: ['flip'],
      outputs: ['chosen'],
      attributes: { then_branch: branch('Neg'), else_branch: branch('Abs') },
    },
    {
      op: 'Loop',
      inputs: ['trips', '', 'x'],
      outputs: ['sum', 'sums'],
      attributes: {
        body: {
          inputs: [
            { name: 'i', type: 'int64', dims: [] },
            { name: 'go', type: 'bool', dims: [] },
            { name: 'before', type: 'float32', dims: ['n'] },
          ],
          nodes: [
            { op: 'Identity', inputs: ['go'], outputs: ['again'] },
            { op: 'Add', inputs: ['before', 'x'], outputs: ['after'] },
            { op: 'Identity', inputs: ['after'], outputs: ['slice'] },
          ],
          outputs: ['again', 'after', 'slice'],
        },
      },
    },
  ],
  outputs: ['chosen', 'sum', 'sums'],
});

const controlFeeds = (x, flip, trips) => ({
  x: tensor([x.length], x),
  flip: { data: [flip] },
  trips: { data: [trips] },
});

test('If and Loop follow their feeds from run to run, also while the memory grows', () => {
  for (const [length, flip, trips] of [
    [2, true, 3],
    [2, false, 1],
    [50000, true, 5],
    [3, false, 7],
    [3, true, 0],
  ]) {
    const x = Array.from({ length }, (_, i) => i - 1.5);
    const times = (factor) => x.map((value) => value * factor);
    const outputs = control.runSync(controlFeeds(x, flip, trips));
    assertOutputs(outputs, {
      chosen: tensor([length], flip ? times(-1) : x.map(Math.abs)),
      sum: tensor([length], times(trips + 1)),
    });
    const sums = Array.from({ length: trips }, (_, i) => times(i + 2)).flat();
    assert.deepEqual([outputs.sums.dims[0], Array.from(outputs.sums.data)], [trips, sums]);
  }
});

test('runSync allocates no buffer for them', () => {
  assertAllocatesNothing(control, controlFeeds(new Array(5000).fill(1), true, 3));
});
