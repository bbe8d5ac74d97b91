import assert from 'node:assert/strict';
import { getHeapStatistics } from 'node:v8';

/** Collection can only lower the bytes in buffers, so an allocation shows as a rise in most of the tries. */
function mostAllocatedBy(work) {
  const rises = Array.from({ length: 20 }, () => {
    const before = getHeapStatistics().external_memory;
    work();
    return getHeapStatistics().external_memory - before;
  });
  return Math.max(...rises, 0);
}

/** With every output in `into`, and shapes unchanged. The tensors must be too large for the engine's own heap. */
export function assertAllocatesNothing(model, feeds) {
  const into = model.runSync(feeds);
  const withInto = mostAllocatedBy(() => model.runSync(feeds, into));
  assert.equal(withInto, 0);
  assert.ok(mostAllocatedBy(() => model.runSync(feeds)) > 0, 'the test does not see allocations');
}
