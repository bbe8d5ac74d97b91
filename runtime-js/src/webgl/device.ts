import { fail } from '../errors.ts';
import { type Device, deviceLost, type Launch, type Program, type Schedule, uniformBlocks } from '../gpu/device.ts';
import { type Placed, QUAD_BYTES, type Words } from '../gpu/layout.ts';
import { checkAlive, checkLinked, createContext, type Gl, Poller, startPrograms } from './context.ts';
import { selfTest } from './self-test.ts';
import {
  bindFramebuffer,
  createTexture,
  deleteTexture,
  type Extent,
  extentOf,
  type Texture,
  transferFormat,
} from './textures.ts';

class WebGlDevice implements Device {
  readonly #gl: Gl;
  readonly #largestSide: number;
  readonly #uniformAlignment: number;
  readonly #uniforms: WebGLBuffer;
  readonly #pixels: WebGLBuffer;
  readonly #poller = new Poller();
  readonly #homes = new Map<number, Texture>();
  #programs: WebGLProgram[] = [];
  #uniformStride = 0;
  #failed = false;

  constructor(gl: Gl) {
    this.#gl = gl;
    this.#largestSide = Math.min(
      gl.getParameter(gl.MAX_TEXTURE_SIZE),
      ...(gl.getParameter(gl.MAX_VIEWPORT_DIMS) ?? []),
    );
    this.#uniformAlignment = Math.max(gl.getParameter(gl.UNIFORM_BUFFER_OFFSET_ALIGNMENT), QUAD_BYTES);
    this.#uniforms = gl.createBuffer();
    this.#pixels = gl.createBuffer();
  }

  get broken(): boolean {
    return this.#failed || this.#gl.isContextLost();
  }

  async watch(work: () => Promise<void>): Promise<void> {
    const gl = this.#gl;
    try {
      await work();
    } finally {
      // Either of these is the cause of whatever else went wrong.
      checkAlive(gl);
      const error = gl.getError();
      this.#failed ||= error !== gl.NO_ERROR;
      if (error === gl.OUT_OF_MEMORY) fail('OUT_OF_MEMORY', 'WebGL ran out of memory');
      if (this.#failed) fail('RUN_FAILED', `WebGL reported error 0x${error.toString(16)}`);
    }
  }

  async compile(programs: readonly Program[]): Promise<void> {
    const gl = this.#gl;
    const parallel = gl.getExtension('KHR_parallel_shader_compile');
    this.#programs = startPrograms(
      gl,
      programs.map(({ source }) => source),
    );
    gl.flush();
    for (const [i, program] of this.#programs.entries()) {
      if (parallel) await this.#poller.until(gl, () => gl.getProgramParameter(program, parallel.COMPLETION_STATUS_KHR));
      checkLinked(gl, program);
      gl.useProgram(program);
      for (let unit = 1; unit < programs[i].reads; unit++) {
        gl.uniform1i(gl.getUniformLocation(program, `texture_${unit}`), unit);
      }
    }
  }

  transferQuads(tensor: Placed): number {
    const { width, height } = this.#extent(tensor);
    return width * height;
  }

  reserve(tensors: readonly Placed[]): void {
    const needs = new Map<number, Extent & { tensor: Placed }>();
    for (const tensor of tensors) {
      const { width, height } = this.#extent(tensor);
      const least = needs.get(tensor.home) ?? this.#homes.get(tensor.home);
      if (least && width <= least.width && height <= least.height) continue;
      needs.set(tensor.home, {
        tensor,
        width: Math.max(width, least?.width ?? 0),
        height: Math.max(height, least?.height ?? 0),
      });
    }
    for (const { tensor, ...extent } of needs.values()) {
      this.free(tensor);
      this.#homes.set(tensor.home, createTexture(this.#gl, tensor, extent));
    }
  }

  free({ home }: Placed): void {
    deleteTexture(this.#gl, this.#homes.get(home));
    this.#homes.delete(home);
  }

  write(tensor: Placed, words: Words): void {
    const gl = this.#gl;
    const { width, height } = this.#extent(tensor);
    const bits = words instanceof Uint32Array ? new Int32Array(words.buffer) : words;
    gl.bindTexture(gl.TEXTURE_2D_ARRAY, this.#home(tensor).texture);
    gl.texSubImage3D(gl.TEXTURE_2D_ARRAY, 0, 0, 0, 0, width, height, 1, ...transferFormat(gl, tensor), bits);
  }

  prepare({ launches, results }: Schedule): void {
    const gl = this.#gl;
    const widthBits = (tensor: Placed): number => 31 - Math.clz32(this.#extent(tensor).width);
    const blocks = launches.map(({ reads, writes, words }) => [...[...reads, ...writes].map(widthBits), ...words]);
    const { words, stride } = uniformBlocks(blocks, this.#uniformAlignment);
    this.#uniformStride = stride;
    gl.bindBuffer(gl.UNIFORM_BUFFER, this.#uniforms);
    gl.bufferData(gl.UNIFORM_BUFFER, words, gl.STATIC_DRAW);
    gl.bindBuffer(gl.PIXEL_PACK_BUFFER, this.#pixels);
    gl.bufferData(gl.PIXEL_PACK_BUFFER, results.length, gl.STREAM_READ);
  }

  async execute({ launches, readbacks, results }: Schedule, milliseconds?: number[]): Promise<void> {
    const gl = this.#gl;
    for (const [i, launch] of launches.entries()) {
      const start = milliseconds ? performance.now() : 0;
      this.#draw(launch, i);
      if (!milliseconds) continue;
      this.#waitForDraw(launch.writes[0]);
      milliseconds.push(performance.now() - start);
    }
    for (const { tensor, offset } of readbacks) {
      const { width, height } = this.#extent(tensor);
      bindFramebuffer(gl, this.#home(tensor), tensor.layers);
      for (let layer = 0; layer < tensor.layers; layer++) {
        gl.readBuffer(gl.COLOR_ATTACHMENT0 + layer);
        gl.readPixels(0, 0, width, height, ...transferFormat(gl, tensor), offset + layer * width * height * QUAD_BYTES);
      }
    }
    const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0) ?? deviceLost('WebGL context');
    gl.flush();
    const isDone = (): boolean => gl.clientWaitSync(fence, 0, 0) !== gl.TIMEOUT_EXPIRED;
    await this.#poller.until(gl, isDone).finally(() => gl.deleteSync(fence));
    if (readbacks.length) gl.getBufferSubData(gl.PIXEL_PACK_BUFFER, 0, results);
  }

  release(): void {
    const gl = this.#gl;
    for (const home of this.#homes.values()) deleteTexture(gl, home);
    for (const program of this.#programs) gl.deleteProgram(program);
    for (const buffer of [this.#uniforms, this.#pixels]) gl.deleteBuffer(buffer);
    this.#homes.clear();
    this.#programs = [];
    this.#poller.close();
    closeContext(gl);
  }

  #extent(tensor: Placed): Extent {
    return extentOf(tensor, this.#largestSide);
  }

  #home(tensor: Placed): Texture {
    return this.#homes.get(tensor.home) as Texture;
  }

  #draw({ step, reads, writes: [output], first, count }: Launch, position: number): void {
    const gl = this.#gl;
    gl.useProgram(this.#programs[step.program]);
    gl.bindBufferRange(gl.UNIFORM_BUFFER, 0, this.#uniforms, position * this.#uniformStride, this.#uniformStride);
    for (const [unit, tensor] of reads.entries()) {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D_ARRAY, this.#home(tensor).texture);
    }
    bindFramebuffer(gl, this.#home(output), output.layers);
    const { width } = this.#extent(output);
    const top = Math.floor(first / width);
    gl.viewport(0, top, width, Math.ceil((first + count) / width) - top);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  /** For profiles. Most browsers withhold timer queries, and finish() doesn't wait, but reading a pixel does. */
  #waitForDraw(output: Placed): void {
    const gl = this.#gl;
    const pixel = output.type === 'float32' ? new Float32Array(4) : new Int32Array(4);
    gl.bindBuffer(gl.PIXEL_PACK_BUFFER, null);
    gl.readPixels(0, 0, 1, 1, ...transferFormat(gl, output), pixel);
    gl.bindBuffer(gl.PIXEL_PACK_BUFFER, this.#pixels);
  }
}

/** A page gets only about 16 contexts, and one that is merely dropped counts until it is collected. */
function closeContext(gl: Gl): void {
  gl.getExtension('WEBGL_lose_context')?.loseContext();
}

export async function openWebGl(): Promise<Device> {
  const gl = createContext();
  try {
    selfTest(gl);
    return new WebGlDevice(gl);
  } catch (error) {
    closeContext(gl);
    throw error;
  }
}
