import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertTimeShown, BACKENDS, chooseBackend, openExample, settled } from './page.js';

const page = await openExample('search');

async function assertBest(passage) {
  await settled(page);
  assert.match(await page.textContent('.best .label'), passage);
}

test('each suggestion finds its passage', async () => {
  for (const [k, passage] of [/^Dough rises/, /battery/, /insomnia/, /scratching post/].entries()) {
    await page.locator('#suggestions button').nth(k).click();
    await assertBest(passage);
  }
});

test('a very long question is cut short, and an empty one shows nothing', async () => {
  await page.fill('#query', 'my faucet is leaking '.repeat(200));
  await assertBest(/dripping tap/);
  await page.fill('#query', ' ');
  await settled(page);
  assert.equal(await page.locator('#scores li').count(), 0);
});

const QUESTIONS = [
  ['my bike has a flat tyre', /puncture/],
  ['first aid for a scalded hand', /Cool a burn/],
  ['the wifi is slow upstairs', /router/],
];
for (const [k, backend] of BACKENDS.entries()) {
  test(`it runs on ${backend}`, async () => {
    const [question, passage] = QUESTIONS[k];
    await chooseBackend(page, backend);
    await page.fill('#query', question);
    await assertBest(passage);
    await assertTimeShown(page);
  });
}
