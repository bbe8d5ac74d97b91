// The comparison decides every other test, so it has to be able to fail.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder } from './convert.js';
import { mismatch, tensor } from './tensors.js';
import { encodeTensorProto, readTensorProto } from './test-data.js';

test('mismatch holds the tolerance of each type', () => {
  const passes = (got, wanted, type, toleranceOfMax) =>
    !mismatch(tensor([2], [got, 100], type), tensor([2], [wanted, 100], type), toleranceOfMax);
  assert.ok(passes(1.001, 1) && !passes(1.0011, 1));
  assert.ok(passes(1.01, 1, 'float16') && !passes(1.02, 1, 'float16'));
  assert.ok(passes(1.9, 1, 'float32', 0.01) && !passes(2.1, 1, 'float32', 0.01));
  assert.ok(passes(NaN, NaN) && !passes(NaN, 1) && !passes(1, NaN) && !passes(Infinity, -Infinity));
  assert.ok(passes(2n ** 60n, 2n ** 60n, 'int64') && !passes(2n ** 60n + 1n, 2n ** 60n, 'int64'));
  assert.ok(!passes(2, 1, 'int32', 0.5));
});

test('mismatch wants equal types and dims', () => {
  assert.match(mismatch(tensor([1], [1]), tensor([], [1])), /expected float32\[\]/);
  assert.match(mismatch(tensor([1], [1], 'uint8'), tensor([1], [1], 'bool')), /expected bool/);
});

test('a TensorProto reads the same from raw bytes and from a typed field', () => {
  const file = join(scratchFolder(), 'x.pb');
  const value = tensor([2], [3, 300], 'int64');
  for (const bytes of [encodeTensorProto('x', value), Buffer.from('080210073a0303ac02420178', 'hex')]) {
    writeFileSync(file, bytes);
    assert.deepEqual(readTensorProto(file), { name: 'x', ...value });
  }
});
