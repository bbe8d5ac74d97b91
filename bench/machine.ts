// Starts the one Chromium, on the machine's GPU if it has one, and says what the figures were measured on.

import { existsSync, readFileSync } from 'node:fs';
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

/** V8 has an exact 8-bit product with AVX-VNNI, though not with AVX-512's alone, and with ARM's dot product. */
function hasExactInt8Product(): boolean | undefined {
  if (process.platform !== 'linux') return undefined;
  return /\b(avx_vnni|asimddp)\b/.test(readFileSync('/proc/cpuinfo', 'utf8'));
}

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
  const { '@litertjs/core': litert, 'onnxruntime-web': ort, '@wllama/wllama': wllama } = manifest.dependencies;
  const machine = {
    processor: `${cpus()[0].model.trim()}, ${availableParallelism()} cores`,
    exactInt8Product: hasExactInt8Product(),
    browser: `Chromium ${browser.version()}`,
    peers: { 'onnxruntime-web': ort, litert, wllama },
    ...gpu,
  };
  return { browser, machine };
}

/** Where Mesa's software driver is the only Vulkan, Chromium never answers if it is asked for hardware. */
const mayHaveGpu = (): boolean =>
  process.platform !== 'linux' || ['/dev/dri', '/dev/nvidiactl', '/dev/dxg'].some((device) => existsSync(device));

export async function launch(url: string): Promise<{ browser: Browser; machine: Machine }> {
  if (!mayHaveGpu()) return launchWith(SOFTWARE_GPU, url);
  const launched = await launchWith(HARDWARE_GPU, url);
  if (!launched.machine.softwareGpu) return launched;
  await launched.browser.close();
  return launchWith(SOFTWARE_GPU, url);
}
