import { fail } from '../errors.ts';
import { checkAlive, checkLinked, type Gl, startPrograms } from './context.ts';
import { bindFramebuffer, createTexture, deleteTexture } from './textures.ts';

/** The pixel's position keeps the compiler from working out the results. */
const SHADER = `#version 300 es
precision highp float;
precision highp int;
layout(location = 0) out vec4 layers[4];
void main() {
  vec3 result = vec3(gl_FragCoord.x + exp2(-22.0), -1e30 * gl_FragCoord.y, (0x40000003 + int(gl_FragCoord.x)) % 7);
  layers[0] = vec4(result, 0);
  layers[1] = vec4(result, 1);
  layers[2] = vec4(result, 2);
  layers[3] = vec4(result, 3);
}`;

function checkLayer(gl: Gl, layer: number): void {
  const expected = Float32Array.of(0.5 + 2 ** -22, -0.5e30, 0x40000003 % 7, layer);
  const found = new Float32Array(4);
  gl.readBuffer(gl.COLOR_ATTACHMENT0 + layer);
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.FLOAT, found);
  checkAlive(gl);
  if (found.some((value, i) => value !== expected[i])) {
    fail('UNSUPPORTED', `This WebGL failed a self-test: it computed ${found} in place of ${expected}`);
  }
}

/** Throws unless the GPU computes in 32 bits, and renders to four float layers at once, as the kernels do. */
export function selfTest(gl: Gl): void {
  if (!gl.getExtension('EXT_color_buffer_float')) {
    fail('UNSUPPORTED', 'This WebGL has no float render targets (EXT_color_buffer_float)');
  }
  const [program] = startPrograms(gl, [SHADER]);
  const target = createTexture(gl, { type: 'float32', layers: 4 }, { width: 1, height: 1 });
  try {
    checkLinked(gl, program);
    bindFramebuffer(gl, target, 4);
    if (gl.checkFramebufferStatus(gl.FRAMEBUFFER) !== gl.FRAMEBUFFER_COMPLETE) {
      fail('UNSUPPORTED', "This WebGL can't draw to four float render targets at once");
    }
    gl.useProgram(program);
    gl.viewport(0, 0, 1, 1);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    for (let layer = 0; layer < 4; layer++) checkLayer(gl, layer);
  } finally {
    gl.useProgram(null);
    gl.deleteProgram(program);
    deleteTexture(gl, target);
  }
}
