// What image.js and a GPU back end tell each other. They are bundled apart, so these are only types.

/** An affine map between a pixel's RGBA bytes and up to four elements: four columns of four factors, then four terms. */
export type ColourMap = readonly number[];

/** How to make a tensor of a picture. */
export interface Picture {
  readonly image: CanvasImageSource;
  readonly imageSize: readonly [width: number, height: number];
  /** In the tensor's pixels: the x, y, width and height of the image, and then the tensor's width and height. */
  readonly geometry: readonly number[];
  readonly isPlanar: boolean;
  /** Premultiplied, from 0 to 1. */
  readonly background: readonly number[];
  readonly toElements: ColourMap;
}

/** How to make a picture of a tensor. Channel c of pixel p is the element c * channelStep + p * pixelStep. */
export interface Drawing {
  readonly width: number;
  readonly height: number;
  readonly channels: number;
  readonly channelStep: number;
  readonly pixelStep: number;
  readonly toBytes: ColourMap;
}

/** An output on a GPU. The canvas that it gives is the back end's own, and holds the picture only for the moment. */
export interface Drawable {
  render(drawing: Drawing): CanvasImageSource;
}
