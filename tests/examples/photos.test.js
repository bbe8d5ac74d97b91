import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT } from '../support/convert.js';
import { assertTimeShown, BACKENDS, chooseBackend, openExample, settled } from './page.js';

const page = await openExample('photos');
const bestBecomes = (label) => page.locator('.best .label', { hasText: label }).waitFor();

test('it starts with the cat', () => bestBecomes('cat'));

test('a chosen file is classified, and one that is no picture is refused', async () => {
  await page.setInputFiles('#file', join(ROOT, 'examples/photos/assets/coffee.jpg'));
  await bestBecomes('espresso');
  await settled(page);
  await page.setInputFiles('#file', join(ROOT, 'examples/photos/assets/labels.json'));
  assert.match(await page.textContent('#status.error'), /isn't a picture/);
});

test('a dropped picture is classified', async () => {
  const dataTransfer = await page.evaluateHandle(async () => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([await (await fetch('assets/chelsea.jpg')).blob()], 'cat.jpg'));
    return transfer;
  });
  await page.dispatchEvent('body', 'drop', { dataTransfer });
  await bestBecomes('cat');
});

for (const [k, backend] of BACKENDS.entries()) {
  test(`it runs on ${backend}`, async () => {
    const [sample, label] = k % 2 ? ['A cat', 'cat'] : ['A cup of coffee', 'espresso'];
    await chooseBackend(page, backend);
    await page.getByAltText(sample).click();
    await bestBecomes(label);
    await assertTimeShown(page);
  });
}
