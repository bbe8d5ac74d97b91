import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openExample, openOnPhone, settled } from './page.js';

const page = await openExample('chat', 'body[data-ready]');
const lastAnswer = () => page.locator('.assistant').last().textContent();

async function send(text) {
  await page.fill('#question', text);
  await page.getByText('Send').click();
}

test('nothing can be sent before the script has arrived', async (t) => {
  const early = await openOnPhone(t, page, (fresh) => fresh.route(/page\.[jt]s/, (route) => route.abort()));
  assert.ok(await early.getByText('Send').isDisabled());
});

test('a download shows its progress, and can be stopped', async () => {
  await page.route('**/weights-*-1.bin', () => {});
  await send('Hello');
  await page.getByText(/^Loading SmolLM2: 25 of \d+ MB$/).waitFor();
  assert.ok(await page.isVisible('#progress'));
  await page.click('#stop');
  await settled(page);
  assert.equal(await page.textContent('#status'), 'Stopped');
  await page.unrouteAll();
});

test('it answers from a worker, and remembers the conversation', async () => {
  await send('What is the capital of France?');
  await settled(page);
  assert.match(await lastAnswer(), /Paris/);
  assert.match(await page.textContent('#status'), /^\d+ tokens a second$/);
  assert.equal(page.workers().length, 1);
  await send('Which river flows through that city?');
  await settled(page);
  assert.match(await lastAnswer(), /Seine|Paris/);
});

test('an answer is streamed and can be stopped, and a new chat starts afresh', async () => {
  await send('Write a very long story about a dragon.');
  await page.waitForFunction(() => document.querySelector('#messages').lastChild.textContent.length > 20);
  await page.click('#stop');
  await settled(page);
  assert.equal(await page.textContent('#status'), 'Stopped');
  await page.click('#clear');
  await send('What is the capital of France?');
  await settled(page);
  assert.match(await lastAnswer(), /^The capital of France is Paris/);
  assert.equal(await page.locator('#messages li').count(), 2);
});
