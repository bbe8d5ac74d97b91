// A tensor's quads are the texels of an array texture, wrapped at a width that is a power of two.

import { type Placed, tooLarge } from '../gpu/layout.ts';
import type { Gl } from './context.ts';

export interface Extent {
  readonly width: number;
  readonly height: number;
}

export interface Texture extends Extent {
  readonly texture: WebGLTexture;
  /** Made when it is first drawn to or read back. */
  framebuffer?: WebGLFramebuffer;
}

/** A lasting tensor's width can't follow its size, since what it holds has to stay where it is. */
const LASTING_WIDTH_BITS = 11;

/** About square, since GPUs shade and cache in small squares. */
export function extentOf(tensor: Placed, largestSide: number): Extent {
  const quads = Math.max(tensor.quads, 1);
  const bits = tensor.lasting ? LASTING_WIDTH_BITS : Math.ceil(Math.log2(quads) / 2);
  const width = 2 ** Math.min(bits, Math.floor(Math.log2(largestSide)));
  const height = Math.ceil(quads / width);
  if (height > largestSide) tooLarge(tensor, `textures of ${largestSide} texels a side`);
  return { width, height };
}

export const transferFormat = (gl: Gl, { type }: Pick<Placed, 'type'>): [format: number, type: number] =>
  type === 'float32' ? [gl.RGBA, gl.FLOAT] : [gl.RGBA_INTEGER, gl.INT];

export function createTexture(gl: Gl, { type, layers }: Pick<Placed, 'type' | 'layers'>, extent: Extent): Texture {
  const texture = gl.createTexture();
  const target = gl.TEXTURE_2D_ARRAY;
  gl.bindTexture(target, texture);
  gl.texStorage3D(target, 1, type === 'float32' ? gl.RGBA32F : gl.RGBA32I, extent.width, extent.height, layers);
  // These formats can't be filtered, and a texture that asks for it reads as zeros.
  gl.texParameteri(target, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  gl.texParameteri(target, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  return { ...extent, texture };
}

/** Makes each layer a render target. */
export function bindFramebuffer(gl: Gl, home: Texture, layers: number): void {
  const isNew = !home.framebuffer;
  home.framebuffer ??= gl.createFramebuffer();
  gl.bindFramebuffer(gl.FRAMEBUFFER, home.framebuffer);
  if (!isNew) return;
  const attachments = Array.from({ length: layers }, (_, layer) => gl.COLOR_ATTACHMENT0 + layer);
  for (const [layer, attachment] of attachments.entries()) {
    gl.framebufferTextureLayer(gl.FRAMEBUFFER, attachment, home.texture, 0, layer);
  }
  gl.drawBuffers(attachments);
}

export function deleteTexture(gl: Gl, home: Texture | undefined): void {
  gl.deleteFramebuffer(home?.framebuffer ?? null);
  gl.deleteTexture(home?.texture ?? null);
}

/** Runs the program that is in use for `count` texels from `first` on, at least. */
export function drawTexels(gl: Gl, home: Texture, layers: number, width: number, first: number, count: number): void {
  bindFramebuffer(gl, home, layers);
  const top = Math.floor(first / width);
  gl.viewport(0, top, width, Math.ceil((first + count) / width) - top);
  gl.drawArrays(gl.TRIANGLES, 0, 3);
}
