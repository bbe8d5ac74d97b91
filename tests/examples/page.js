// Opens an example's page, served as `make example-NAME` serves it.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { after } from 'node:test';
import { browser, closeBrowser } from '../support/browser.js';
import { ROOT } from '../support/convert.js';

const TITLES = { wasm: 'WebAssembly', webgl: 'WebGL 2', webgpu: 'WebGPU' };
export const BACKENDS = process.env.EXAMPLE_BACKENDS.split(',');

/** `ready` is a selector that matches once the page's script has started. */
export async function openExample(name, ready = 'body') {
  const server = spawn(process.execPath, [join(ROOT, 'examples/serve.ts'), name], { stdio: ['ignore', 'pipe', 2] });
  after(() => closeBrowser().finally(() => server.kill()));
  const [greeting] = await once(server.stdout, 'data');

  const page = await (await browser()).newPage({ viewport: { width: 800, height: 620 } });
  page.setDefaultTimeout(180_000);
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  page.on('console', (message) => /READ-usage/.test(message.text()) && errors.push(message.text()));
  after(() => assert.deepEqual(errors, []));
  await page.goto(String(greeting).match(/http\S+/)[0]);
  await page.waitForSelector(ready);
  await settled(page);
  return page;
}

/** Waits until the page has caught up with what was done to it. */
export const settled = (page) => page.waitForSelector('#engine[aria-busy=false]');

export async function chooseBackend(page, backend) {
  await page.getByText(TITLES[backend], { exact: true }).click();
  await settled(page);
  assert.equal(await page.getAttribute('#engine', 'data-backend'), backend, await page.textContent('#status'));
}

export async function assertTimeShown(page) {
  assert.match(await page.textContent('#status'), /^[\d.,]+ ms per run$/);
}

/** Opens the same example again, on a small phone. `prepare` gets the page before it loads. */
export async function openOnPhone(t, first, prepare) {
  const page = await (await browser()).newPage({ viewport: { width: 375, height: 667 } });
  t.after(() => page.close());
  page.setDefaultTimeout(180_000);
  await prepare?.(page);
  await page.goto(first.url());
  return page;
}

export const withoutWebGpu = (page) => page.addInitScript(() => delete Navigator.prototype.gpu);

export const failing = (name) => (page) => page.route(`**/assets/${name}`, (route) => route.fulfill({ status: 503 }));

export async function assertErrorInView(page, message) {
  const error = page.locator('.error', { hasText: message });
  await error.waitFor();
  await page.evaluate(() => scrollTo(0, 0));
  const { y, height } = await error.boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height, `the error lies at ${y}`);
}
