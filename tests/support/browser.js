// One headless Chromium for the process. Call closeBrowser() at the end, for instance with `after(closeBrowser)`.

import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];

/** WebGL 2 and WebGPU in software, so that results don't depend on the machine's GPU. */
export const SOFTWARE_GPU = [
  '--use-angle=swiftshader',
  '--enable-unsafe-swiftshader',
  '--enable-unsafe-webgpu',
  '--use-webgpu-adapter=swiftshader',
  // Without these, WebGPU can neither draw to a canvas nor read a picture.
  '--enable-features=Vulkan',
  '--use-vulkan=swiftshader',
];
export const OFFLINE = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-quic',
  '--disable-sync',
  '--no-first-run',
];

export function browserPath() {
  const names = process.env.NETKILN_BROWSER ? [process.env.NETKILN_BROWSER] : NAMES;
  const folders = process.env.PATH.split(delimiter);
  const path = names.flatMap((name) => folders.map((folder) => resolve(folder, name))).find(existsSync);
  if (!path) throw new Error(`found no ${names.join(' or ')}: install Chromium, or name it in NETKILN_BROWSER`);
  return path;
}

let launched;

/** Resolves to Playwright's Browser. Only the first call's flags count. */
export function browser(flags = []) {
  launched ??= chromium.launch({ executablePath: browserPath(), args: [...SOFTWARE_GPU, ...OFFLINE, ...flags] });
  return launched;
}

/** Resolves to Playwright's Page, in a context of its own. */
export async function openPage(url, options) {
  const page = await (await browser()).newPage(options);
  await page.goto(url);
  return page;
}

export async function closeBrowser() {
  const closing = launched;
  launched = undefined;
  await (await closing)?.close();
}
