// The textures that hold tensors, and the draws of the runtime's own shaders on them.

import type { Placed } from '../gpu/layout.ts';
import { checkLinked, type Gl, startPrograms } from './context.ts';
import { copyShader } from './shaders.ts';
import { createTexture, deleteTexture, drawTexels, type Extent, extentOf, type Texture } from './textures.ts';

interface OwnProgram {
  readonly program: WebGLProgram;
  readonly sizes: WebGLUniformLocation | null;
  readonly reals: WebGLUniformLocation | null;
}

export class Homes {
  readonly largestSide: number;
  readonly #gl: Gl;
  readonly #textures = new Map<number, Texture>();
  readonly #programs = new Map<string, OwnProgram>();

  constructor(gl: Gl) {
    this.#gl = gl;
    this.largestSide = Math.min(gl.getParameter(gl.MAX_TEXTURE_SIZE), ...(gl.getParameter(gl.MAX_VIEWPORT_DIMS) ?? []));
  }

  extent(tensor: Placed): Extent {
    return extentOf(tensor, this.largestSide);
  }

  of(tensor: Placed): Texture {
    return this.#textures.get(tensor.home) as Texture;
  }

  reserve(tensors: readonly Placed[]): void {
    const needs = new Map<number, Extent & { tensor: Placed }>();
    for (const tensor of tensors) {
      const { width, height } = this.extent(tensor);
      const least = needs.get(tensor.home) ?? this.#textures.get(tensor.home);
      if (least && width <= least.width && height <= least.height) continue;
      needs.set(tensor.home, {
        tensor,
        width: Math.max(width, least?.width ?? 0),
        height: Math.max(height, least?.height ?? 0),
      });
    }
    for (const { tensor, width, height } of needs.values()) {
      const old = this.#textures.get(tensor.home);
      const isKept = old && tensor.lasting;
      // What grows a little at a time gets half as much again, so that it is seldom copied.
      const ample = isKept ? Math.min(Math.ceil(old.height * 1.5), this.largestSide) : 0;
      this.#textures.set(tensor.home, createTexture(this.#gl, tensor, { width, height: Math.max(height, ample) }));
      if (isKept) this.copy({ ...tensor, columns: 1, rows: width * old.height }, tensor, 0, old);
      deleteTexture(this.#gl, old);
    }
  }

  free({ home }: Placed): void {
    deleteTexture(this.#gl, this.#textures.get(home));
    this.#textures.delete(home);
  }

  copy(from: Placed, to: Placed, first: number, texture = this.of(from)): void {
    const count = from.rows * Math.ceil(from.columns / 4);
    if (count) this.drawInto(to, first, count, copyShader, this.bindSource(from, texture));
  }

  /** Gives the sizes by which a shader finds its quads. */
  bindSource(tensor: Placed, { texture } = this.of(tensor)): number[] {
    const gl = this.#gl;
    gl.activeTexture(gl.TEXTURE0);
    gl.bindTexture(gl.TEXTURE_2D_ARRAY, texture);
    return [this.extent(tensor).width, Math.ceil(tensor.columns / 4), tensor.layers, tensor.columns];
  }

  drawInto(
    tensor: Placed,
    first: number,
    count: number,
    shader: (prefix: string) => string,
    source: readonly number[],
    reals?: Float32List,
  ): void {
    const { width } = this.extent(tensor);
    this.use(shader, tensor, [...source, width, first, count, 0], reals);
    drawTexels(this.#gl, this.of(tensor), 1, width, first, count);
  }

  /** Each of these shaders is compiled when it is first needed, for the kind of tensor at hand. */
  use(shader: (prefix: string) => string, { type }: Placed, sizes: number[], reals?: Float32List): void {
    const gl = this.#gl;
    const source = shader(type === 'float32' ? '' : 'i');
    let own = this.#programs.get(source);
    if (!own) {
      const [program] = startPrograms(gl, [source]);
      checkLinked(gl, program);
      own = { program, sizes: gl.getUniformLocation(program, 'sizes'), reals: gl.getUniformLocation(program, 'reals') };
      this.#programs.set(source, own);
    }
    gl.useProgram(own.program);
    gl.uniform4iv(own.sizes, sizes);
    if (reals) gl.uniform4fv(own.reals, reals);
  }

  release(): void {
    for (const texture of this.#textures.values()) deleteTexture(this.#gl, texture);
    for (const { program } of this.#programs.values()) this.#gl.deleteProgram(program);
    this.#textures.clear();
    this.#programs.clear();
  }
}
