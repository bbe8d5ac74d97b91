// The entry of image.js. The functions are described in types/image.d.ts.

import type * as Api from '../types/image.d.ts';
import { fail, quote, shapeText } from './errors.ts';
import { fromHalf } from './half.ts';
import type { Drawable, Picture } from './picture.ts';
import { elementCount, holds } from './tensor.ts';

type Size = { width: number; height: number };
type Image = CanvasImageSource | Api.Pixels;
type Placement = Api.ImageTensor['placement'];
type Options = Api.ImageOptions<'float32' | 'uint8'>;

/** For each of a tensor's channels, its byte in an RGBA pixel. */
const BYTES = { rgb: [0, 1, 2], bgr: [2, 1, 0], rgba: [0, 1, 2, 3], gray: [0], alpha: [3] };
/** As in ITU-R BT.601, which is what Pillow and OpenCV use. */
const LUMA = [0.299, 0.587, 0.114];

function checkChoice(option: string, value: string, allowed: readonly string[]): void {
  if (!allowed.includes(value)) fail('BAD_OPTION', `${option} must be one of ${quote(allowed)}, not ${quote(value)}`);
}

/** For each channel: element = byte * scale + shift, and pixel p is at first + p * step. */
function channelsOf(format: Api.PixelFormat, type: string | undefined, pixels: number) {
  const { channels = 'rgb', layout = 'nchw', range = type === 'uint8' ? 255 : 1, mean = 0, std = 1 } = format;
  checkChoice('channels', channels, Object.keys(BYTES));
  checkChoice('layout', layout, ['nchw', 'nhwc']);
  const count = BYTES[channels].length;
  const pick = (option: string, value: number | readonly number[], channel: number): number => {
    if (typeof value === 'number') return value;
    return value.length === count
      ? value[channel]
      : fail('BAD_OPTION', `${option} needs ${count} numbers for ${channels}`);
  };
  return BYTES[channels].map((byte, channel) => ({
    byte,
    scale: range / 255 / pick('std', std, channel),
    shift: -pick('mean', mean, channel) / pick('std', std, channel),
    first: layout === 'nchw' ? channel * pixels : channel,
    step: layout === 'nchw' ? 1 : count,
  }));
}

/** The size in its own pixels, whatever size a page shows it at. */
function sizeOf(image: Image): Size {
  const any = image as Partial<HTMLImageElement & HTMLVideoElement & VideoFrame>;
  const width = any?.naturalWidth ?? any?.videoWidth ?? any?.displayWidth ?? any?.width;
  const height = any?.naturalHeight ?? any?.videoHeight ?? any?.displayHeight ?? any?.height;
  if (!width || !height) fail('BAD_FEED', 'The image has no pixels: it is closed, or has not loaded yet');
  if ('data' in image && image.data.length !== 4 * width * height) {
    fail('BAD_FEED', `${width} by ${height} RGBA pixels are ${4 * width * height} bytes, not ${image.data.length}`);
  }
  return { width, height };
}

function targetSize(source: Size, { width, height }: Options): Size {
  const scaled = (size: number, factor: number): number => Math.max(1, Math.round(size * factor));
  const target = {
    width: width ?? scaled(source.width, (height ?? source.height) / source.height),
    height: height ?? scaled(source.height, (width ?? source.width) / source.width),
  };
  if (!Object.values(target).every((size) => Number.isInteger(size) && size > 0)) {
    fail('BAD_OPTION', `width and height must be whole numbers from 1, not ${width} and ${height}`);
  }
  return target;
}

function place(source: Size, target: Size, { fit = 'stretch' }: Options): Placement {
  checkChoice('fit', fit, ['stretch', 'letterbox', 'crop']);
  if (fit === 'stretch') return { x: 0, y: 0, ...target };
  const factor = (fit === 'crop' ? Math.max : Math.min)(target.width / source.width, target.height / source.height);
  const width = Math.max(1, Math.round(source.width * factor));
  const height = Math.max(1, Math.round(source.height * factor));
  return { x: Math.floor((target.width - width) / 2), y: Math.floor((target.height - height) / 2), width, height };
}

function createContext({ width, height }: Size): OffscreenCanvasRenderingContext2D {
  if (!globalThis.OffscreenCanvas)
    fail('UNSUPPORTED', "Without OffscreenCanvas, pass opaque RGBA pixels of the tensor's size");
  return new OffscreenCanvas(width, height).getContext('2d', {
    willReadFrequently: true,
  }) as OffscreenCanvasRenderingContext2D;
}

function drawable(image: Image): CanvasImageSource {
  if (!('data' in image)) return image;
  const context = createContext(image);
  context.putImageData(new ImageData(new Uint8ClampedArray(image.data), image.width, image.height), 0, 0);
  return context.canvas;
}

function isOpaque({ data }: Api.Pixels): boolean {
  for (let alpha = 3; alpha < data.length; alpha += 4) if (data[alpha] !== 255) return false;
  return true;
}

function backgroundOf({ background, channels }: Options): string | undefined {
  return background ?? (channels === 'rgba' || channels === 'alpha' ? undefined : 'black');
}

function render(image: Image, target: Size, { x, y, width, height }: Placement, options: Options): Api.Pixels['data'] {
  const background = backgroundOf(options);
  const isReady = 'data' in image && image.width === target.width && image.height === target.height;
  if (isReady && (!background || isOpaque(image))) return image.data;
  const context = createContext(target);
  if (background) {
    context.fillStyle = background;
    context.fillRect(0, 0, target.width, target.height);
  }
  context.imageSmoothingQuality = 'high';
  context.drawImage(drawable(image), x, y, width, height);
  return context.getImageData(0, 0, target.width, target.height).data;
}

/** Checks the options, and works out where everything goes. */
function arrange(image: Image, options: Options) {
  const { type = 'float32', layout } = options;
  checkChoice('type', type, ['float32', 'uint8']);
  const source = sizeOf(image);
  const target = targetSize(source, options);
  const { width, height } = target;
  const channels = channelsOf(options, type, width * height);
  const dims = layout === 'nhwc' ? [1, height, width, channels.length] : [1, channels.length, height, width];
  return { type, source, target, channels, dims, placement: place(source, target, options) };
}

export function imageToTensor(image: Image, options: Options = {}): Api.ImageTensor<'float32' | 'uint8'> {
  const { type, target, channels, dims, placement } = arrange(image, options);
  const pixels = target.width * target.height;
  const rgba = render(image, target, placement, options);
  const data = new (type === 'uint8' ? Uint8ClampedArray : Float32Array)(pixels * channels.length);
  const isGray = options.channels === 'gray';
  for (const { byte, scale, shift, first, step } of channels) {
    for (let pixel = 0, at = byte; pixel < pixels; pixel++, at += 4) {
      const value = isGray ? LUMA[0] * rgba[at] + LUMA[1] * rgba[at + 1] + LUMA[2] * rgba[at + 2] : rgba[at];
      data[first + pixel * step] = value * scale + shift;
    }
  }
  return { type, data: data instanceof Float32Array ? data : new Uint8Array(data.buffer), dims, placement };
}

/** CSS colours, premultiplied and from 0 to 1. Only a canvas can read one, and that is a read-back, so they are kept. */
const colours = new Map<string | undefined, number[]>([
  [undefined, [0, 0, 0, 0]],
  ['black', [0, 0, 0, 1]],
]);

function colourOf(name: string | undefined): number[] {
  if (!colours.has(name)) {
    const context = Object.assign(createContext({ width: 1, height: 1 }), { fillStyle: name });
    context.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = Array.from(context.getImageData(0, 0, 1, 1).data, (byte) => byte / 255);
    colours.set(name, [red * alpha, green * alpha, blue * alpha, alpha]);
  }
  return colours.get(name) as number[];
}

function pictureOf(image: CanvasImageSource, options: Options): Picture {
  const { source, target, channels, placement } = arrange(image, options);
  const toElements = new Array(20).fill(0);
  channels.forEach(({ byte, scale, shift }, channel) => {
    if (options.channels === 'gray') for (const [k, share] of LUMA.entries()) toElements[4 * k] = share * scale;
    else toElements[4 * byte + channel] = scale;
    toElements[16 + channel] = shift;
  });
  return {
    image,
    imageSize: [source.width, source.height],
    geometry: [placement.x, placement.y, placement.width, placement.height, target.width, target.height],
    isPlanar: options.layout !== 'nhwc',
    background: colourOf(backgroundOf(options)),
    toElements,
  };
}

/** The picture is looked at only when a run asks, so the run can name the input that a faulty one was meant for. */
export function imageFeed(image: Image, options: Options = {}): Api.ImageFeed<'float32' | 'uint8'> {
  return {
    type: options.type ?? 'float32',
    location: 'data' in Object(image) ? 'cpu' : 'picture',
    get dims() {
      return arrange(image, options).dims;
    },
    get placement() {
      return arrange(image, options).placement;
    },
    get data() {
      return imageToTensor(image, options).data;
    },
    get picture() {
      return pictureOf(image as CanvasImageSource, options);
    },
  } as Api.ImageFeed<'float32' | 'uint8'>;
}

function numbersOf({ type, data }: { type?: string; data: ArrayLike<number | bigint> }): Float64Array {
  const areBits = type === 'float16' && holds(data, type);
  const numbers = new Float64Array(data.length);
  for (let i = 0; i < data.length; i++) numbers[i] = areBits ? fromHalf(data[i] as number) : Number(data[i]);
  return numbers;
}

/** Finds the one image in a tensor of `length` elements. */
function imageIn({ type, dims }: Omit<Api.Elements, 'data'>, length: number, format: Api.PixelFormat) {
  const isPlanar = format.layout !== 'nhwc';
  const padded = dims.length === 2 && !isPlanar ? [...dims, 1] : [1, ...dims].slice(-3);
  const [count, height, width] = isPlanar ? padded : [padded[2], padded[0], padded[1]];
  const named = format.channels ?? ({ 1: 'gray', 4: 'rgba' } as const)[count as 1 | 4];
  const pixels = width * height;
  const channels = channelsOf({ ...format, channels: named }, type, pixels);
  if (!pixels || channels.length !== count || elementCount(dims) !== count * pixels || length !== count * pixels) {
    fail(
      'BAD_FEED',
      `A tensor of ${shapeText(dims)} is not one ${named ?? 'rgb'} image in ${format.layout ?? 'nchw'} layout`,
    );
  }

  return { width, height, channels, isGray: named === 'gray' };
}

export const tensorToImageData: typeof Api.tensorToImageData = (tensor, format = {}) => {
  const { width, height, channels, isGray } = imageIn(tensor, tensor.data.length, format);
  const pixels = width * height;
  const elements = numbersOf(tensor);
  const data = new Uint8ClampedArray(4 * pixels).fill(255);
  for (const { byte, scale, shift, first, step } of channels) {
    for (let pixel = 0, at = byte; pixel < pixels; pixel++, at += 4) {
      data[at] = (elements[first + pixel * step] - shift) / scale;
      if (isGray) data[at + 1] = data[at + 2] = data[at];
    }
  }
  return globalThis.ImageData ? new ImageData(data, width, height) : ({ data, width, height } as ImageData);
};

function renderedOnGpu(tensor: Api.Elements & Drawable, format: Api.PixelFormat): CanvasImageSource {
  const { width, height, channels, isGray } = imageIn(tensor, elementCount(tensor.dims), format);
  const toBytes = new Array(20).fill(0).fill(255, 16);
  channels.forEach(({ byte, scale, shift }, channel) => {
    for (const own of isGray ? [0, 1, 2] : [byte]) {
      toBytes[4 * channel + own] = 1 / scale;
      toBytes[16 + own] = -shift / scale;
    }
  });
  const [{ step: pixelStep }, second] = channels;
  return tensor.render({
    width,
    height,
    channels: channels.length,
    channelStep: second?.first ?? 0,
    pixelStep,
    toBytes,
  });
}

export const drawTensor: typeof Api.drawTensor = (tensor, canvas, format = {}) => {
  const context =
    (canvas as OffscreenCanvas)?.getContext?.('2d') ??
    fail('BAD_OPTION', 'drawTensor needs a canvas that has, or can get, a 2D context');
  const image =
    'render' in tensor
      ? renderedOnGpu(tensor as Api.Elements & Drawable, format)
      : drawable(tensorToImageData(tensor, format));
  context.save();
  context.globalCompositeOperation = 'copy';
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  context.restore();
};

export const topK: typeof Api.topK = (scores, k = 5, { softmax = false } = {}) => {
  if (!Number.isInteger(k) || k < 0) fail('BAD_OPTION', `k must be a whole number from 0, not ${k}`);
  const values = numbersOf('data' in scores ? scores : { data: scores });
  const ranked = Array.from(values, (value, index) => ({ index, value }))
    .filter(({ value }) => !Number.isNaN(value))
    .sort((a, b) => b.value - a.value || a.index - b.index);
  const best = ranked.slice(0, k);
  if (!softmax) return best;
  const weight = (value: number): number => Math.exp(value - ranked[0].value);
  const total = ranked.reduce((sum, { value }) => sum + weight(value), 0);
  return best.map(({ index, value }) => ({ index, value: weight(value) / total }));
};
