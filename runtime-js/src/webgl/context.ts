// Opens a WebGL 2 context, compiles programs for it, and waits for it without blocking.

import { fail } from '../errors.ts';
import { deviceLost } from '../gpu/device.ts';

export type Gl = WebGL2RenderingContext;

const OPTIONS: WebGLContextAttributes = { antialias: false, depth: false, stencil: false };

/** One triangle that covers the viewport. */
const VERTEX_SHADER = `#version 300 es
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`;

export function createContext(): Gl {
  // Safari 16 has an OffscreenCanvas without WebGL.
  const gl =
    (globalThis.OffscreenCanvas && new OffscreenCanvas(1, 1).getContext('webgl2', OPTIONS)) ||
    globalThis.document?.createElement('canvas').getContext('webgl2', OPTIONS);
  return gl ?? fail('UNSUPPORTED', 'WebGL 2 is not available here');
}

export function checkAlive(gl: Gl): void {
  if (gl.isContextLost()) deviceLost('WebGL context');
}

/** WebGL can only be polled. The message in between keeps browsers from slowing nested timers to 4 ms. */
export class Poller {
  readonly #channel = new MessageChannel();

  async until(gl: Gl, isDone: () => boolean): Promise<void> {
    for (checkAlive(gl); !isDone(); checkAlive(gl)) {
      await new Promise((resume) => {
        this.#channel.port1.onmessage = () => setTimeout(resume, 1);
        this.#channel.port2.postMessage(0);
      });
    }
  }

  /** For when the context is closed too, on which a wait that is under way then ends. */
  close(): void {
    // A closed port drops the message that it waits for.
    this.#channel.port1.onmessage?.(new MessageEvent('message'));
    this.#channel.port1.close();
  }
}

/** Starts compiling and linking. The shaders go with their programs. */
export function startPrograms(gl: Gl, sources: readonly string[]): WebGLProgram[] {
  const compile = (kind: number, source: string): WebGLShader => {
    const shader = gl.createShader(kind) ?? deviceLost('WebGL context');
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    return shader;
  };
  const vertex = compile(gl.VERTEX_SHADER, VERTEX_SHADER);
  const fragments = sources.map((source) => compile(gl.FRAGMENT_SHADER, source));
  const programs = fragments.map((fragment) => {
    const program = gl.createProgram();
    gl.attachShader(program, vertex);
    gl.attachShader(program, fragment);
    gl.linkProgram(program);
    return program;
  });
  for (const shader of [vertex, ...fragments]) gl.deleteShader(shader);
  return programs;
}

/** Blocks until the program is linked. */
export function checkLinked(gl: Gl, program: WebGLProgram): void {
  if (gl.getProgramParameter(program, gl.LINK_STATUS)) return;
  checkAlive(gl);
  const logs = (gl.getAttachedShaders(program) ?? []).map((shader) => gl.getShaderInfoLog(shader));
  fail('UNSUPPORTED', `The WebGL driver refused a shader: ${logs.join('') || gl.getProgramInfoLog(program)}`);
}
