import { openPage } from './browser.js';
import { serve } from './server.js';

/** What the page's script puts in `globalThis.result`. */
export async function resultAt(url) {
  const page = await openPage(url);
  try {
    // An application may start its work only after the page has loaded.
    await page.waitForFunction(() => 'result' in globalThis);
    return await page.evaluate(() => globalThis.result);
  } finally {
    await page.close();
  }
}

/** The same for the page at `path` in a folder, which it serves. */
export async function resultOf(folder, { path = '', isolated = true } = {}) {
  const server = await serve(folder, { isolated });
  return resultAt(server.url + path).finally(server.close);
}
