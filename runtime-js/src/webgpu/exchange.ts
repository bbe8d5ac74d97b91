import type { TensorType } from '../../types/index.d.ts';
import { fail } from '../errors.ts';
import { refuse } from '../feeds.ts';
import { drawingUniforms, type Exchange, type Export, pictureUniforms, type Upload } from '../gpu/exchange.ts';
import { type Placed, QUAD_BYTES, tooLarge } from '../gpu/layout.ts';
import type { Declaration } from '../manifest.ts';
import type { Drawing, Picture } from '../picture.ts';
import { arrayOf, type Elements, elementCount } from '../tensor.ts';
import type { Queue } from './queue.ts';
import { FROM_DENSE, FROM_PICTURE, TO_DENSE, TO_PICTURE } from './shaders.ts';

const THREADS = 64;
const CANVAS_FORMAT = 'rgba8unorm';

const bytesOf = (type: TensorType, { dims }: Placed): number => elementCount(dims) * arrayOf[type].BYTES_PER_ELEMENT;

/** The shaders' struct Dense. */
function denseUniforms(type: TensorType, { dims, columns }: Placed): number[] {
  const kind = type.startsWith('float') ? 2 : type.startsWith('int') ? 1 : 0;
  return [arrayOf[type].BYTES_PER_ELEMENT, kind, elementCount(dims), columns];
}

const bitsOf = (floats: ArrayLike<number>): Uint32Array => new Uint32Array(Float32Array.from(floats).buffer);

export class WebGpuExchange implements Exchange {
  readonly #queue: Queue;
  readonly #homeOf: (tensor: Placed) => GPUBuffer;
  /** The latest picture's, for the next one. */
  #spareTexture?: GPUTexture;
  #screen?: { readonly context: GPUCanvasContext; readonly pipeline: GPURenderPipeline };
  #isReleased = false;

  constructor(queue: Queue, homeOf: (tensor: Placed) => GPUBuffer) {
    this.#queue = queue;
    this.#homeOf = homeOf;
  }

  upload(picture: Picture, input: Declaration): Upload {
    const queue = this.#queue;
    const size = [...picture.imageSize];
    const limit = queue.device.limits.maxTextureDimension2D;
    if (Math.max(...size) > limit) refuse(input, `was given a picture of more than this GPU's ${limit} pixels a side`);
    const texture = this.#textureOf(size);
    const free = (): void => {
      this.#spareTexture?.destroy();
      this.#spareTexture = texture;
      if (this.#isReleased) this.release();
    };
    try {
      const source = picture.image as GPUCopyExternalImageSource;
      queue.device.queue.copyExternalImageToTexture({ source }, { texture, premultipliedAlpha: true }, size);
    } catch (error) {
      free();
      refuse(input, "was given a picture that can't be read", error);
    }
    const sample = (tensor: Placed): void =>
      this.#withUniforms([...bitsOf(pictureUniforms(picture, tensor)), tensor.quads], (uniforms) => {
        const resources = [uniforms, texture.createView(), { buffer: this.#homeOf(tensor) }];
        queue.compute(queue.pipeline(FROM_PICTURE), resources, Math.ceil(tensor.quads / THREADS));
      });
    return { sample, free };
  }

  take({ gpuBuffer: buffer }: { gpuBuffer?: GPUBuffer }, input: Declaration, tensor: Placed): void {
    const queue = this.#queue;
    const size = Math.ceil(bytesOf(input.type, tensor) / 4) * 4;
    if (!buffer?.mapState) refuse(input, 'needs a gpuBuffer that is a GPUBuffer');
    if (buffer.size < size) refuse(input, `needs a buffer of ${size} bytes, but was given one of ${buffer.size}`);
    if (!(buffer.usage & GPUBufferUsage.STORAGE)) refuse(input, 'needs a buffer with the usage STORAGE');
    if (size > queue.device.limits.maxStorageBufferBindingSize) tooLarge(tensor, 'less than its buffer');

    const pipeline = queue.pipeline(FROM_DENSE);
    const overflow = this.#createBuffer(4);
    const error = queue.validate(() =>
      this.#withUniforms(denseUniforms(input.type, tensor), (uniforms) => {
        const resources = [uniforms, { buffer, size }, { buffer: this.#homeOf(tensor) }, { buffer: overflow }];
        queue.compute(pipeline, resources, Math.ceil((tensor.quads * 4) / THREADS));
      }),
    );
    queue.rejectIf(error, (cause) =>
      refuse(input, "was given a buffer that is another device's, destroyed or mapped", cause),
    );
    if (input.type.endsWith('64')) {
      const flag = this.#download(overflow, 4).then((content) => new Uint32Array(content)[0]);
      queue.rejectIf(flag, () => refuse(input, 'has a number that needs more than the 32 bits that a GPU holds'));
    }
    overflow.destroy();
  }

  give(tensor: Placed, type: TensorType): Export {
    const queue = this.#queue;
    const bytes = bytesOf(type, tensor);
    const buffer = this.#createBuffer(bytes);
    const dense = denseUniforms(type, tensor);
    this.#withUniforms(dense, (uniforms) => {
      const resources = [uniforms, { buffer: this.#homeOf(tensor) }, { buffer }];
      queue.compute(queue.pipeline(TO_DENSE), resources, Math.ceil(buffer.size / 4 / THREADS));
    });
    return {
      members: { location: 'gpu-buffer', gpuBuffer: buffer },
      download: async (): Promise<Elements> =>
        new arrayOf[type]((await this.#download(buffer, buffer.size)).slice(0, bytes)),
      render: (drawing) => this.#render(buffer, dense, drawing),
      free: () => buffer.destroy(),
    };
  }

  release(): void {
    this.#isReleased = true;
    this.#spareTexture?.destroy();
    this.#spareTexture = undefined;
  }

  /** With the size and usage that ONNX Runtime asks of a buffer. */
  #createBuffer(bytes: number): GPUBuffer {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    return this.#queue.device.createBuffer({ size: Math.max(Math.ceil(bytes / QUAD_BYTES), 1) * QUAD_BYTES, usage });
  }

  #textureOf(size: number[]): GPUTexture {
    const spare = this.#spareTexture;
    if (spare?.width === size[0] && spare.height === size[1]) {
      this.#spareTexture = undefined;
      return spare;
    }
    const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST | GPUTextureUsage.RENDER_ATTACHMENT;
    return this.#queue.device.createTexture({ size, format: 'rgba8unorm', usage });
  }

  /** Submits the commands that `encode` adds. */
  #withUniforms(words: readonly number[], encode: (uniforms: GPUBufferBinding) => void): void {
    const queue = this.#queue;
    const size = Math.ceil(words.length / 4) * QUAD_BYTES;
    const buffer = queue.device.createBuffer({ size, usage: GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST });
    try {
      queue.write(buffer, Uint32Array.from(words));
      encode({ buffer });
      queue.submit();
    } finally {
      buffer.destroy();
    }
  }

  async #download(buffer: GPUBuffer, size: number): Promise<ArrayBuffer> {
    const queue = this.#queue;
    const readable = queue.device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    try {
      // The caller may have destroyed an output's buffer, and a copy that failed would read as zeros.
      const error = queue.validate(() => queue.encoder.copyBufferToBuffer(buffer, 0, readable, 0, size));
      const content = await queue.mapped(readable, size, (mapped) => mapped.slice());
      return (await error) ? fail('RELEASED', "The tensor's buffer can't be read", await error) : content;
    } finally {
      readable.destroy();
    }
  }

  #render(buffer: GPUBuffer, dense: readonly number[], drawing: Drawing): OffscreenCanvas {
    const queue = this.#queue;
    const { device } = queue;
    if (!this.#screen) {
      const context = new OffscreenCanvas(1, 1).getContext('webgpu') as unknown as GPUCanvasContext;
      context.configure({ device, format: CANVAS_FORMAT, alphaMode: 'premultiplied' });
      const module = device.createShaderModule({ code: TO_PICTURE });
      const fragment = { module, targets: [{ format: CANVAS_FORMAT as GPUTextureFormat }] };
      this.#screen = {
        context,
        pipeline: device.createRenderPipeline({ layout: 'auto', vertex: { module }, fragment }),
      };
    }
    const { context, pipeline } = this.#screen;
    const canvas = context.canvas as OffscreenCanvas;
    const { width, height } = drawing;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    // The matrix starts at a multiple of four words.
    this.#withUniforms([...dense, ...drawingUniforms(drawing), 0, 0, 0, ...bitsOf(drawing.toBytes)], (uniforms) => {
      const view = context.getCurrentTexture().createView();
      const pass = queue.encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }] });
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, queue.bind(pipeline, [uniforms, { buffer }]));
      pass.draw(3);
      pass.end();
    });
    return canvas;
  }
}
