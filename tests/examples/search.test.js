import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  assertErrorInView,
  assertTimeShown,
  BACKENDS,
  chooseBackend,
  failing,
  openExample,
  openOnPhone,
  settled,
} from './page.js';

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

test('the ranking follows texts that are added, edited and removed', async () => {
  await page.fill('#query', 'how do I tune a guitar?');
  await page.fill('#fresh', 'Turn the <b>pegs</b> until each string of the guitar has the right pitch.');
  await page.press('#fresh', 'Enter');
  await assertBest(/^Turn the <b>pegs/);
  await page.locator('#texts input').first().fill('A guitar is tuned to E, A, D, G, B and E.');
  await assertBest(/^A guitar is tuned/);
  assert.doesNotMatch(await page.textContent('#scores'), /pegs/);
  await page.getByRole('button', { name: 'Remove' }).first().click();
  await settled(page);
  assert.doesNotMatch(await page.textContent('#scores'), /guitar/);
  assert.equal(await page.locator('#scores li').count(), 5);
});

test('without its tokenizer, the page says so', async (t) => {
  await assertErrorInView(await openOnPhone(t, page, failing('tokenizer.json')), /Could not download tokenizer\.json/);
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
