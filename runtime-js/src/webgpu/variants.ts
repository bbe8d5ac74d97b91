// A shader's line that starts with [name] is only for a device with that ability, and one with [!name] for the others.

import type { Program } from '../gpu/device.ts';
import type { Queue } from './queue.ts';

export const FEATURES: GPUFeatureName[] = ['subgroups', 'shader-f16'];

/** The smallest float16 and minus infinity, and the same as float32. */
const HALVES = 0xfc000001;
const WIDENED = [2 ** -24, -Infinity];
const PROBE = `enable f16;
@group(0) @binding(0) var<storage, read_write> words: vec4u;
@compute @workgroup_size(1) fn main() { words = bitcast<vec2u>(vec2f(bitcast<vec2h>(words.x))).xyxy; }`;

/** WGSL lets a GPU take small float16 numbers for zero, and do anything with infinite ones. */
async function widensHalvesExactly(queue: Queue): Promise<boolean> {
  const { device } = queue;
  const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const buffers = [STORAGE | COPY_SRC, MAP_READ].map((usage) =>
    device.createBuffer({ size: 16, usage: usage | COPY_DST }),
  );
  const [words, readable] = buffers;
  try {
    queue.watch(() => {
      queue.write(words, Uint32Array.of(HALVES));
      queue.compute(queue.pipeline(PROBE), [{ buffer: words }], 1);
      queue.encoder.copyBufferToBuffer(words, 0, readable, 0, 16);
      queue.submit();
    });
    return await queue.mapped(readable, 8, (content) => new Float32Array(content).every((it, i) => it === WIDENED[i]));
  } finally {
    for (const buffer of buffers) buffer.destroy();
  }
}

export async function abilitiesOf(queue: Queue, programs: readonly Program[]): Promise<Set<string>> {
  const abilities = new Set<string>(FEATURES.filter((feature) => queue.device.features.has(feature)));
  if (navigator.gpu?.wgslLanguageFeatures?.has('packed_4x8_integer_dot_product')) abilities.add('packed-dot');
  const usesHalves = abilities.has('shader-f16') && programs.some(({ source }) => source.includes('[shader-f16]'));
  if (usesHalves && !(await widensHalvesExactly(queue))) abilities.delete('shader-f16');
  return abilities;
}

export const variantFor = (abilities: ReadonlySet<string>, source: string): string =>
  source.replace(/^\[(!?)([\w-]+)\] (.*)/gm, (_, not, name, line) => (abilities.has(name) === !not ? line : ''));
