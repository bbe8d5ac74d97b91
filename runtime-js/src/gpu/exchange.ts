// Feeds and outputs that never pass through the processor: buffers, textures and pictures.

import type { Located, Tensor, TensorType } from '../../types/index.d.ts';
import { fail } from '../errors.ts';
import type { Declaration } from '../manifest.ts';
import type { Drawable, Drawing, Picture } from '../picture.ts';
import type { Elements } from '../tensor.ts';
import type { Placed } from './layout.ts';

/** A picture's pixels in a texture. */
export interface Upload {
  /** Resizes and normalises it into a tensor. */
  sample(tensor: Placed): void;
  free(): void;
}

/** An output's own copy of its elements. */
export interface Export extends Drawable {
  readonly members: Pick<Located, 'location' | 'gpuBuffer'>;
  download(): Promise<Elements>;
  free(): void;
}

/** A device's side of this. It refuses a feed by its input's name. */
export interface Exchange {
  upload(picture: Picture, input: Declaration): Upload;
  /** Fills a tensor from a feed whose `location` is a GPU's. */
  take(feed: object, input: Declaration, tensor: Placed): void;
  give(tensor: Placed, type: TensorType): Export;
}

/** As the shaders that sample a picture and draw one take them: vectors of four floats. */
export const pictureUniforms = ({ geometry, isPlanar, background, toElements }: Picture, tensor: Placed) =>
  Float32Array.of(...geometry, +isPlanar, +(tensor.type === 'uint8'), ...background, ...toElements);
export const drawingUniforms = ({ width, height, channels, channelStep, pixelStep }: Drawing): number[] => [
  width,
  height,
  channels,
  channelStep,
  pixelStep,
];

/** The tensor that the caller gets. */
export function outputOf(exported: Export, type: TensorType, dims: readonly number[]): object {
  const live = (): Export => (tensor.location === 'none' ? fail('RELEASED', 'The tensor has been disposed') : exported);
  const tensor: Located & Omit<Tensor, 'data'> = {
    type,
    dims: [...dims],
    ...exported.members,
    async getData(disposes) {
      const data = await live().download();
      if (disposes) tensor.dispose();
      return data;
    },
    dispose() {
      if (tensor.location !== 'none') exported.free();
      Object.assign(tensor, { location: 'none' });
    },
  };
  return Object.defineProperties(tensor, {
    data: { get: () => live() && fail('UNSUPPORTED', 'The tensor lies on the GPU: use await getData()') },
    exported: { value: exported },
    render: { value: (drawing: Drawing) => live().render(drawing) },
  });
}
