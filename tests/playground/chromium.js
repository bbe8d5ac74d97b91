import { chromium } from 'playwright-core';
import { browserPath, OFFLINE, SOFTWARE_GPU } from '../support/browser.js';

/** V8 would optimise clang on spare cores, and a test machine has none. */
const BASELINE_WASM = '--js-flags=--no-wasm-tier-up --no-wasm-dynamic-tiering';

export const browser = await chromium.launch({
  executablePath: browserPath(),
  args: [...SOFTWARE_GPU, ...OFFLINE, BASELINE_WASM],
});
