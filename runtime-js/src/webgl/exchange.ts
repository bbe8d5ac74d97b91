// A WebGL context shares nothing, so an output is a texture that only its own model can read.

import type { TensorType } from '../../types/index.d.ts';
import { refuse } from '../feeds.ts';
import type { Device } from '../gpu/device.ts';
import { drawingUniforms, type Exchange, type Export, pictureUniforms, type Upload } from '../gpu/exchange.ts';
import { type Placed, place, unpack } from '../gpu/layout.ts';
import type { Declaration } from '../manifest.ts';
import type { Drawing, Picture } from '../picture.ts';
import { copyOut } from '../results.ts';
import { arrayOf, elementCount, sameDims } from '../tensor.ts';
import { checkAlive, type Gl } from './context.ts';
import type { Homes } from './homes.ts';
import { fromPictureShader, toPictureShader } from './shaders.ts';

/** Outputs' homes are numbered from here, far above the plan's. */
const FIRST_HOME = 2 ** 32;

export class WebGlExchange implements Exchange {
  readonly #gl: Gl;
  readonly #homes: Homes;
  readonly #read: Device['read'];
  readonly #exports = new WeakMap<object, Placed>();
  #nextHome = FIRST_HOME;

  constructor(gl: Gl, homes: Homes, read: Device['read']) {
    this.#gl = gl;
    this.#homes = homes;
    this.#read = read;
  }

  upload(picture: Picture, input: Declaration): Upload {
    const gl = this.#gl;
    const limit = this.#homes.largestSide;
    if (Math.max(...picture.imageSize) > limit)
      refuse(input, `was given a picture of more than this GPU's ${limit} pixels a side`);
    const texture = gl.createTexture();
    const bind = (): void => {
      gl.activeTexture(gl.TEXTURE0);
      gl.bindTexture(gl.TEXTURE_2D, texture);
    };
    const free = (): void => gl.deleteTexture(texture);
    bind();
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.pixelStorei(gl.UNPACK_PREMULTIPLY_ALPHA_WEBGL, true);
    try {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, picture.image as TexImageSource);
    } catch (error) {
      free();
      refuse(input, "was given a picture that can't be read", error);
    } finally {
      gl.pixelStorei(gl.UNPACK_PREMULTIPLY_ALPHA_WEBGL, false);
    }
    const sample = (tensor: Placed): void => {
      bind();
      this.#homes.drawInto(tensor, 0, tensor.quads, fromPictureShader, [0, 0, 0, 0], pictureUniforms(picture, tensor));
    };
    return { sample, free };
  }

  take({ exported }: { exported?: Export }, input: Declaration, tensor: Placed): void {
    const source = this.#exports.get(exported as Export);
    if (!source) refuse(input, "lies on a GPU, but WebGL can read only this model's outputs, until they are disposed");
    if (!sameDims(source.dims, tensor.dims) || source.type !== tensor.type)
      refuse(input, "needs its texture's own type and dims");
    this.#homes.copy(source, tensor, 0);
  }

  give(source: Placed, type: TensorType): Export {
    const { name, dims } = source;
    const tensor = place({ name, type: source.type, home: this.#nextHome++ }, dims);
    this.#homes.reserve([tensor]);
    this.#homes.copy(source, tensor, 0);
    /** A read starts only once those before it have ended, and needs the texture until then. */
    let reading: Promise<unknown> | undefined;
    const exported: Export = {
      members: { location: 'texture' },
      download: async () => {
        const data = new arrayOf[tensor.type](elementCount(dims));
        const words = this.#read([tensor]);
        reading = words;
        try {
          unpack(tensor, (await words)[0], data);
        } finally {
          if (reading === words) reading = undefined;
        }
        return copyOut({ name, type, shape: dims }, { data, dims }).data;
      },
      render: (drawing) => this.#render(tensor, drawing),
      free: () => {
        this.#exports.delete(exported);
        const free = () => this.#homes.free(tensor);
        if (reading) reading.then(free, free);
        else free();
      },
    };
    this.#exports.set(exported, tensor);
    return exported;
  }

  #render(tensor: Placed, drawing: Drawing): CanvasImageSource {
    const gl = this.#gl;
    const { canvas } = gl;
    const { width, height } = drawing;
    checkAlive(gl);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const sizes = [...this.#homes.bindSource(tensor), ...drawingUniforms(drawing), 0, 0, 0];
    this.#homes.use(toPictureShader, tensor, sizes, [...drawing.toBytes]);
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.viewport(0, 0, width, height);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    return canvas;
  }
}
