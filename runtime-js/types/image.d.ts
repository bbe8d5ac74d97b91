/** RGBA bytes, such as an ImageData. */
export interface Pixels {
  readonly data: Uint8ClampedArray | Uint8Array;
  readonly width: number;
  readonly height: number;
}

/** How pixels and elements correspond: element = (byte / 255 * range - mean) / std. */
export interface PixelFormat {
  /** Default: 'rgb'. For tensorToImageData, whichever of 'gray', 'rgb' and 'rgba' suits the tensor. */
  channels?: 'rgb' | 'bgr' | 'rgba' | 'gray' | 'alpha';
  /** Default: 'nchw'. */
  layout?: 'nchw' | 'nhwc';
  /** What a byte of 255 becomes, before mean and std. Default: 1, or 255 for uint8. */
  range?: number;
  /** One number, or one for each of the tensor's channels, in its order. Default: 0. */
  mean?: number | readonly number[];
  /** Default: 1. */
  std?: number | readonly number[];
}

export interface ImageOptions<Type extends 'float32' | 'uint8' = 'float32'> extends PixelFormat {
  /** The tensor's size. Default: the image's. With one of the two, the other keeps the proportions. */
  width?: number;
  height?: number;
  /** 'letterbox' pads and 'crop' cuts, both around the centre and keeping the proportions. Default: 'stretch'. */
  fit?: 'stretch' | 'letterbox' | 'crop';
  /** The CSS colour of the padding, and of what lies behind transparent pixels. Default: black. */
  background?: string;
  /** Default: 'float32'. */
  type?: Type;
}

export interface ImageTensor<Type extends 'float32' | 'uint8' = 'float32'> {
  type: Type;
  data: Type extends 'uint8' ? Uint8Array<ArrayBuffer> : Float32Array<ArrayBuffer>;
  dims: number[];
  /** Where the whole image lies in the tensor, for mapping boxes back. */
  placement: { x: number; y: number; width: number; height: number };
}

/** Makes a batch of one from an image, canvas, video, video frame, bitmap or ImageData. */
export function imageToTensor<Type extends 'float32' | 'uint8' = 'float32'>(
  image: CanvasImageSource | Pixels,
  options?: ImageOptions<Type>,
): ImageTensor<Type>;

export interface ImageFeed<Type extends 'float32' | 'uint8' = 'float32'> extends Readonly<ImageTensor<Type>> {
  readonly location: 'picture' | 'cpu';
}

/** The same as a feed that a GPU back end resizes and normalises itself, so that its pixels never reach the processor. */
export function imageFeed<Type extends 'float32' | 'uint8' = 'float32'>(
  image: CanvasImageSource | Pixels,
  options?: ImageOptions<Type>,
): ImageFeed<Type>;

export interface Elements {
  readonly type?: string;
  readonly data: ArrayLike<number | bigint>;
  readonly dims: readonly number[];
}

/** Undoes imageToTensor, for a tensor of one image. Without an ImageData class, it gives the same three fields. */
export function tensorToImageData(tensor: Elements, format?: PixelFormat): ImageData;

/** Replaces what a canvas shows by such a tensor, stretched to its size. An output that lies on a GPU stays there. */
export function drawTensor(tensor: Elements, canvas: HTMLCanvasElement | OffscreenCanvas, format?: PixelFormat): void;

/** The k largest scores, largest first. With `softmax`, the values are probabilities. */
export function topK(
  scores: ArrayLike<number | bigint> | { readonly type?: string; readonly data: ArrayLike<number | bigint> },
  k?: number,
  options?: { softmax?: boolean },
): { index: number; value: number }[];
