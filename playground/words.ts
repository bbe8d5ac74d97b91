// How the page writes names and figures.

import type { BackendName } from 'netkiln';

export const BACKEND_TITLES: Record<BackendName, string> = { webgpu: 'WebGPU', webgl: 'WebGL 2', wasm: 'WebAssembly' };

export function bytesText(count: number): string {
  if (count < 1e3) return `${count} B`;
  return count < 1e6 ? `${(count / 1e3).toFixed(1)} kB` : `${(count / 1e6).toFixed(1)} MB`;
}

const significant = (value: number) => value.toLocaleString('en', { maximumSignificantDigits: 3 });

export const timeText = (milliseconds: number): string =>
  milliseconds < 1 ? `${significant(1000 * milliseconds)} µs` : `${significant(milliseconds)} ms`;

export const errorText = (error: number): string => (error === 0 ? '0' : error.toExponential(1));

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
