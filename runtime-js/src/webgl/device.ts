import { fail } from '../errors.ts';
import {
  type Device,
  deviceLost,
  type Program,
  readOffsets,
  type Schedule,
  uniformBlocks,
  wordsAt,
} from '../gpu/device.ts';
import { EMULATORS } from '../gpu/emulators.ts';
import { type Placed, QUAD_BYTES, type Words } from '../gpu/layout.ts';
import { checkAlive, checkLinked, createContext, type Gl, Poller, startPrograms } from './context.ts';
import { WebGlExchange } from './exchange.ts';
import { Homes } from './homes.ts';
import { selfTest } from './self-test.ts';
import { bindFramebuffer, drawTexels, transferFormat } from './textures.ts';

class WebGlDevice implements Device {
  readonly exchange: WebGlExchange;
  readonly emulator?: string;
  readonly #gl: Gl;
  readonly #uniformAlignment: number;
  readonly #uniforms = new Map<Schedule, { readonly buffer: WebGLBuffer; readonly stride: number }>();
  readonly #pixels: WebGLBuffer;
  readonly #poller = new Poller();
  readonly #homes: Homes;
  #programs: WebGLProgram[] = [];
  #results = new Uint8Array();
  /** The caller may read an output while a run reads too, and there is one buffer for that. */
  #reading: Promise<unknown> = Promise.resolve();
  #error = 0;

  constructor(gl: Gl) {
    this.#gl = gl;
    const name = gl.getParameter(gl.getExtension('WEBGL_debug_renderer_info')?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
    this.emulator = EMULATORS.exec(name)?.[0];
    this.#homes = new Homes(gl);
    this.exchange = new WebGlExchange(gl, this.#homes, (tensors) => this.read(tensors));
    this.#uniformAlignment = Math.max(gl.getParameter(gl.UNIFORM_BUFFER_OFFSET_ALIGNMENT), QUAD_BYTES);
    this.#pixels = gl.createBuffer();
  }

  get broken(): boolean {
    return !!this.#error || this.#gl.isContextLost();
  }

  watch<T>(work: () => T): T {
    return work();
  }

  async settle(): Promise<void> {
    const gl = this.#gl;
    checkAlive(gl);
    this.#error ||= gl.getError();
    if (this.#error === gl.OUT_OF_MEMORY) fail('OUT_OF_MEMORY', 'WebGL ran out of memory');
    if (this.#error) fail('RUN_FAILED', `WebGL reported error 0x${this.#error.toString(16)}`);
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
    const { width, height } = this.#homes.extent(tensor);
    return tensor.quads && width * height;
  }

  reserve(tensors: readonly Placed[]): void {
    this.#homes.reserve(tensors);
  }

  free(tensor: Placed): void {
    this.#homes.free(tensor);
  }

  write(tensor: Placed, words: Words): void {
    const gl = this.#gl;
    const { width, height } = this.#homes.extent(tensor);
    const bits = words instanceof Uint32Array ? new Int32Array(words.buffer) : words;
    gl.bindTexture(gl.TEXTURE_2D_ARRAY, this.#homes.of(tensor).texture);
    gl.texSubImage3D(gl.TEXTURE_2D_ARRAY, 0, 0, 0, 0, width, height, 1, ...transferFormat(gl, tensor), bits);
  }

  copy(from: Placed, to: Placed, first: number): void {
    this.#homes.copy(from, to, first);
  }

  prepare(schedule: Schedule): void {
    const gl = this.#gl;
    const widthBits = (tensor: Placed): number => 31 - Math.clz32(this.#homes.extent(tensor).width);
    const blocks = schedule.launches.map(({ reads, writes, words }) => [
      ...[...reads, ...writes].map(widthBits),
      ...words,
    ]);
    const { words, stride } = uniformBlocks(blocks, this.#uniformAlignment);
    const buffer = this.#uniforms.get(schedule)?.buffer ?? gl.createBuffer();
    this.#uniforms.set(schedule, { buffer, stride });
    gl.bindBuffer(gl.UNIFORM_BUFFER, buffer);
    gl.bufferData(gl.UNIFORM_BUFFER, words, gl.STATIC_DRAW);
  }

  launch(schedule: Schedule): void {
    for (let i = 0; i < schedule.launches.length; i++) this.#draw(schedule, i);
  }

  /** Most browsers withhold timer queries, and finish() doesn't wait, but reading a pixel does. */
  async time(schedule: Schedule): Promise<number[]> {
    const gl = this.#gl;
    return schedule.launches.map(({ writes: [output] }, i) => {
      const start = performance.now();
      this.#draw(schedule, i);
      gl.readPixels(
        0,
        0,
        1,
        1,
        ...transferFormat(gl, output),
        output.type === 'float32' ? new Float32Array(4) : new Int32Array(4),
      );
      return performance.now() - start;
    });
  }

  read(tensors: readonly Placed[]): Promise<Words[]> {
    const words = this.#reading.then(() => this.#readAlone(tensors));
    this.#reading = words.catch(() => {});
    return words;
  }

  release(): void {
    const gl = this.#gl;
    this.#homes.release();
    for (const program of this.#programs) gl.deleteProgram(program);
    for (const { buffer } of this.#uniforms.values()) gl.deleteBuffer(buffer);
    gl.deleteBuffer(this.#pixels);
    this.#uniforms.clear();
    this.#programs = [];
    this.#poller.close();
    closeContext(gl);
  }

  async #readAlone(tensors: readonly Placed[]): Promise<Words[]> {
    const gl = this.#gl;
    checkAlive(gl);
    const offsets = readOffsets(this, tensors);
    const bytes = offsets[tensors.length];
    if (this.#results.length < bytes) this.#results = new Uint8Array(bytes);
    if (bytes) this.#withPixels(() => this.#startReading(tensors, offsets));

    const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0) ?? deviceLost('WebGL context');
    gl.flush();
    const isDone = (): boolean => gl.clientWaitSync(fence, 0, 0) !== gl.TIMEOUT_EXPIRED;
    await this.#poller.until(gl, isDone).finally(() => gl.deleteSync(fence));
    if (bytes) this.#withPixels(() => gl.getBufferSubData(gl.PIXEL_PACK_BUFFER, 0, this.#results, 0, bytes));
    await this.settle();
    return wordsAt(this.#results, offsets, tensors);
  }

  #withPixels(work: () => void): void {
    const gl = this.#gl;
    gl.bindBuffer(gl.PIXEL_PACK_BUFFER, this.#pixels);
    try {
      work();
    } finally {
      gl.bindBuffer(gl.PIXEL_PACK_BUFFER, null);
    }
  }

  #startReading(tensors: readonly Placed[], offsets: readonly number[]): void {
    const gl = this.#gl;
    // Chromium warns when a buffer that was read is written again without being given new storage.
    gl.bufferData(gl.PIXEL_PACK_BUFFER, offsets[tensors.length], gl.STREAM_READ);
    for (const [i, tensor] of tensors.entries()) {
      if (!tensor.quads) continue;
      const { width, height } = this.#homes.extent(tensor);
      bindFramebuffer(gl, this.#homes.of(tensor), tensor.layers);
      for (let layer = 0; layer < tensor.layers; layer++) {
        gl.readBuffer(gl.COLOR_ATTACHMENT0 + layer);
        gl.readPixels(
          0,
          0,
          width,
          height,
          ...transferFormat(gl, tensor),
          offsets[i] + layer * width * height * QUAD_BYTES,
        );
      }
    }
  }

  #draw(schedule: Schedule, position: number): void {
    const gl = this.#gl;
    const {
      step,
      reads,
      writes: [output],
      first,
      count,
    } = schedule.launches[position];
    const { buffer, stride } = this.#uniforms.get(schedule) as { buffer: WebGLBuffer; stride: number };
    gl.useProgram(this.#programs[step.program]);
    gl.bindBufferRange(gl.UNIFORM_BUFFER, 0, buffer, position * stride, stride);
    for (const [unit, tensor] of reads.entries()) {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D_ARRAY, this.#homes.of(tensor).texture);
    }
    drawTexels(gl, this.#homes.of(output), output.layers, this.#homes.extent(output).width, first, count);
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
