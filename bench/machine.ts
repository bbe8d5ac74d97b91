// Starts the one Chromium, on the machine's GPU if it has one, and says what the figures were measured on.

import { availableParallelism, cpus } from 'node:os';
import { type Browser, chromium } from 'playwright-core';
import { browserPath, OFFLINE, SOFTWARE_GPU } from '../tests/support/browser.js';
import manifest from './package.json' with { type: 'json' };
import type { Machine } from './results.ts';

const HARDWARE_GPU = [
  '--enable-gpu',
  '--enable-unsafe-webgpu',
  ...(process.platform === 'linux'
    ? ['--use-angle=vulkan', '--enable-features=Vulkan', '--disable-vulkan-surface']
    : []),
];

/** Runs in a page. */
async function describeGpu() {
  const gl = new OffscreenCanvas(1, 1).getContext('webgl2');
  const names = gl?.getExtension('WEBGL_debug_renderer_info');
  const info = (await navigator.gpu?.requestAdapter())?.info;
  return {
    webgl: gl && names ? String(gl.getParameter(names.UNMASKED_RENDERER_WEBGL)) : 'none',
    webgpu: info ? [info.vendor, info.architecture, info.description].join(' ').trim() : 'none',
    softwareGpu: !info || info.isFallbackAdapter,
  };
}

async function launchWith(gpuFlags: readonly string[], url: string): Promise<{ browser: Browser; machine: Machine }> {
  const browser = await chromium.launch({ executablePath: browserPath(), args: [...gpuFlags, ...OFFLINE] });
  const page = await browser.newPage();
  await page.goto(url);
  const gpu = await page.evaluate(describeGpu);
  await page.close();
  const { '@litertjs/core': litert, 'onnxruntime-web': ort } = manifest.dependencies;
  const machine = {
    processor: `${cpus()[0].model.trim()}, ${availableParallelism()} cores`,
    browser: `Chromium ${browser.version()}`,
    peers: { 'onnxruntime-web': ort, litert },
    ...gpu,
  };
  return { browser, machine };
}

export async function launch(url: string): Promise<{ browser: Browser; machine: Machine }> {
  const launched = await launchWith(HARDWARE_GPU, url);
  if (!launched.machine.softwareGpu) return launched;
  await launched.browser.close();
  return launchWith(SOFTWARE_GPU, url);
}
