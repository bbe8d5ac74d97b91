// Watches the browser's own APIs, so that every engine's resources are counted in the same way.

import type { Resources } from '../protocol.ts';

const memories = new Set<WebAssembly.Memory>();
const textures = new Map<WebGLTexture, number>();
const programs = new Set<WebGLProgram>();
let draws = 0;
let dispatches = 0;

/** Calls `listener` with the receiver, the arguments and the result after each call of a method. */
function after<Receiver, Args extends unknown[], Result>(
  owner: Receiver,
  method: keyof Receiver,
  listener: (receiver: Receiver, args: Args, result: Result) => void,
): void {
  const original = owner[method] as (...args: Args) => Result;
  Object.assign(owner as object, {
    [method](this: Receiver, ...args: Args): Result {
      const result = original.apply(this, args);
      listener(this, args, result);
      return result;
    },
  });
}

function watchWasm(): void {
  WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
    construct(Memory, [descriptor]) {
      const memory = new Memory(descriptor);
      memories.add(memory);
      return memory;
    },
  });
  type Instantiated = WebAssembly.Instance | WebAssembly.WebAssemblyInstantiatedSource;
  for (const method of ['instantiate', 'instantiateStreaming'] as const) {
    after(WebAssembly, method, async (_receiver, _args, pending: Promise<Instantiated>) => {
      const result = await pending;
      const { exports } = 'instance' in result ? result.instance : result;
      for (const value of Object.values(exports)) if (value instanceof WebAssembly.Memory) memories.add(value);
    });
  }
}

function texelBytes(gl: WebGL2RenderingContext, format: number): number {
  const wide: number[] = [gl.RGBA32F, gl.RGBA32I, gl.RGBA32UI];
  const half: number[] = [gl.RGBA16F, gl.RGBA16I, gl.RGBA16UI, gl.RG32F];
  if (wide.includes(format)) return 16;
  return half.includes(format) ? 8 : 4;
}

function watchWebGl(): void {
  const { prototype } = WebGL2RenderingContext;
  for (const method of ['texImage2D', 'texStorage2D', 'texImage3D', 'texStorage3D'] as const) {
    after(prototype, method, (gl, [target, , format, width, height, depth]: number[]) => {
      const flat = target === gl.TEXTURE_2D;
      const texture = gl.getParameter(flat ? gl.TEXTURE_BINDING_2D : gl.TEXTURE_BINDING_2D_ARRAY);
      textures.set(texture, width * height * (flat ? 1 : depth) * texelBytes(gl, format));
    });
  }
  after(prototype, 'deleteTexture', (_gl, [texture]: [WebGLTexture]) => textures.delete(texture));

  let current: WebGLProgram;
  after(prototype, 'useProgram', (_gl, [program]: [WebGLProgram]) => {
    current = program;
  });
  for (const method of ['drawArrays', 'drawElements', 'drawArraysInstanced', 'drawElementsInstanced'] as const) {
    after(prototype, method, () => {
      programs.add(current);
      ++draws;
    });
  }
}

function watchWebGpu(): void {
  for (const method of ['dispatchWorkgroups', 'dispatchWorkgroupsIndirect'] as const) {
    after(GPUComputePassEncoder.prototype, method, () => ++dispatches);
  }
}

export function watchResources(): void {
  watchWasm();
  watchWebGl();
  if (navigator.gpu) watchWebGpu();
}

/** Draws, programs and dispatches are counted from the latest call of this. */
export function beginRun(): void {
  if (programs.size) programs.clear();
  draws = dispatches = 0;
}

export function resources(): Resources {
  const sum = (values: IteratorObject<number>) => values.reduce((total, value) => total + value, 0);
  return {
    wasmBytes: sum(memories.values().map((memory) => memory.buffer.byteLength)),
    textureBytes: sum(textures.values()),
    draws,
    programs: programs.size,
    dispatches,
  };
}
