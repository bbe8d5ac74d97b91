// For every case in CASES/models and CASES/graphs, the package's GPU folders are the native program's.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { findCases } from '../conformance/sets.js';
import { assertSameAsNative } from '../npm/installed.js';
import { modelIn } from '../support/test-data.js';

for (const set of ['graphs', 'models']) {
  test(set, async (t) => {
    let converted = 0;
    for (const { id, folder } of findCases(join(process.env.CASES, set))) {
      // One at a time, since a back end may refuse a model. Then the refusals must be the same.
      for (const backend of ['webgl', 'webgpu']) {
        await t.test(`${id} on ${backend}`, async () => {
          const { status } = await assertSameAsNative([modelIn(folder), '--backend', backend, '--emit-source']);
          if (status === 0) ++converted;
        });
      }
    }
    t.diagnostic(`${converted} folders were compared`);
    assert.ok(converted > 0);
  });
}
