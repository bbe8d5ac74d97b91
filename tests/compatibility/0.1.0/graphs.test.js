// Stored graphs of format 1. Each is run as it is, and again as today's --to-json rewrites it.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder } from '../today.js';
import {
  ARRAYS,
  assertDense,
  assertHas,
  assertOutputs,
  convert,
  fixture,
  importFrom,
  succeed,
  tensor,
} from './common.js';

async function constants(model) {
  const counting = (type) => tensor([2, 3], [1, 2, 3, 4, 5, 6], type);
  assertOutputs(await model.run({}), {
    float32: tensor([2, 3], [0.1, -0, 2 ** -149, NaN, Infinity, -Infinity]),
    float16: tensor([3], [0x3c00, 0xc100, 0x7bff], 'float16'),
    float64: tensor([3], [0.1, Number.MAX_VALUE, Number.MIN_VALUE], 'float64'),
    int8: tensor([2, 2], [-128, 127, 3, 1], 'int8'),
    int16: tensor([1, 2, 1], [-32768, 32767], 'int16'),
    int32: tensor([3], [-(2 ** 31), 2 ** 31 - 1, 1000], 'int32'),
    int64: tensor([3], [-(2n ** 63n), 2n ** 53n + 1n, -5], 'int64'),
    uint8: tensor([], [255], 'uint8'),
    uint16: tensor([], [65535], 'uint16'),
    uint32: tensor([1], [2 ** 32 - 1], 'uint32'),
    uint64: tensor([1], [2n ** 64n - 1n], 'uint64'),
    bool: tensor([4], [1, 0, 1, 0], 'bool'),
    empty: tensor([0, 2], []),
    ...Object.fromEntries(Object.keys(ARRAYS).map((type) => [`${type}.npy`, counting(type)])),
    'float16.npy': tensor([2, 3], [0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600], 'float16'),
    'bool.npy': tensor([2, 3], [1, 0, 1, 0, 0, 1], 'bool'),
    'big-endian.npy': counting('int32'),
    'column-major.npy': counting('float32'),
    'version-2.npy': counting('float32'),
  });
}

async function forms(model) {
  const outputs = await model.run({ x: tensor([2, 2], [3, 4, 0, 12]), line: tensor([1, 1, 5], [1, 2, 3, 4, 5.5]) });
  const [long, short] = [Math.hypot(4, 12) + 1, 3 + 1];
  const expected = {
    'größe "y"': tensor([2, 1], [7.5, -1]),
    clipped: tensor([2, 2], [2, 2, 0, 2]),
    columns: tensor([1, 2, 3], [0, 2, 4, 2, 4, 0]),
    contracted: tensor([2, 1], [1.5, -10]),
    unit: tensor([2, 2], [0.6, 0.8, 0, 1]),
    shorter: tensor([2, 2], [3 / short, 4 / long, 0, 12 / long]),
    gelu: tensor([2, 2], [2.9959503, 3.9998733, 0, 12]),
    whole: tensor([1, 1], [15], 'int64'),
    filled: tensor([1, 1], [10]),
    padded: tensor([4], [1, 1, 2.5, 2.5]),
    states: tensor([1, 1, 1], [0.25]),
  };
  assertOutputs(outputs, expected, 1e-5);
  assert.deepEqual(model.outputNames, Object.keys(expected));
  assert.match(
    model
      .profile()
      .flatMap(({ nodes }) => nodes)
      .join(),
    /\bact\b/,
  );
}

async function sizes(model) {
  assertHas(
    model.inputMetadata,
    [['n'], ['n'], ['c:0', 1], ['d:0', 1], [1, 2, 2]].map((shape) => ({ shape })),
  );
  const feeds = {
    a: tensor([2], [1, 2]),
    b: tensor([2], [-3, 4]),
    c: tensor([1, 1], [5]),
    d: tensor([3, 1], [6, 7, 8]),
    cube: tensor([1, 2, 2], [1, 1, 1, 1]),
  };
  const expected = {
    minus_a: tensor([2], [-1, -2]),
    size_b: tensor([2], [3, 4]),
    joined: tensor([4, 1], [5, 6, 7, 8]),
    // In opset 1, Softmax spans all axes but the first.
    shares: tensor([1, 2, 2], [0.25, 0.25, 0.25, 0.25]),
  };
  assertOutputs(await model.run(feeds), expected, 1e-6);
  // No node reads both a and b, so only the name that their sizes share ties them.
  for (const b of [tensor([1], [1]), tensor([3], [1, 2, 3])]) {
    await assert.rejects(model.run({ ...feeds, b }), { code: 'BAD_FEED' });
  }
}

async function subgraphs(model) {
  const run = (x, negate, trips) =>
    model.run({ x: tensor([x.length], x), negate: tensor([], [negate], 'bool'), trips: tensor([], [trips], 'int64') });
  assertOutputs(await run([1, 2], true, 3), {
    y: tensor([2], [-1, -2]),
    last: tensor([2], [-2, -4]),
    numbers: tensor([3], [0, 1, 2], 'int64'),
    sums: tensor([2], [1, 3]),
  });
  assertOutputs(await run([1, 2, 3], false, 2), {
    y: tensor([3], [1, 2, 3]),
    last: tensor([3], [21, 42, 63]),
    numbers: tensor([2], [0, 1], 'int64'),
    sums: tensor([3], [1, 3, 6]),
  });
}

const CHECKS = {
  'constants.json': constants,
  'forms.json': forms,
  'sizes.json': sizes,
  'subgraphs.json': subgraphs,
  'written/constants.json': constants,
  'written/dense.json': assertDense,
  'written/sizes.json': sizes,
  'written/subgraphs.json': subgraphs,
};

for (const [name, check] of Object.entries(CHECKS)) {
  test(name, async () => {
    const stored = fixture(`graphs/${name}`);
    const rewritten = join(scratchFolder(), 'graph.json');
    await succeed([stored, '--to-json', rewritten]);
    for (const graph of [stored, rewritten]) {
      // A profile is where a node's name shows.
      await check(await (await importFrom(await convert(graph, ['--profile']))).load());
    }
  });
}
