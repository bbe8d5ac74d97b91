// What these refusals cost is measured by `make bench-scale`.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { convert } from '../support/convert.js';
import { OVERSIZED } from './oversized.js';

for (const [name, [write, message]] of Object.entries(OVERSIZED)) {
  test(`refuses ${name}`, () => assert.rejects(convert(write()), { status: 1, message }));
}
