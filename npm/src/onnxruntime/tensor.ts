import type { Feed } from '../../../runtime-js/types/index.d.ts';

export type Data = Exclude<Feed['data'], string[]>;

/** As much of ONNX Runtime's tensor as Transformers.js uses of a session's results. */
export class Tensor<Elements extends Data = Data> {
  readonly type: string;
  dims: readonly number[];
  protected dataLocation = 'cpu';
  protected cpuData?: Elements;

  constructor(type: string, data: Elements | undefined, dims: readonly number[]) {
    this.type = type;
    this.cpuData = data;
    this.dims = dims;
  }

  /** The library makes its own tensors with onnxruntime-common's class, and expects them to count as this one. */
  static [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && 'dataLocation' in value;
  }

  get location(): string {
    return this.dataLocation;
  }

  get size(): number {
    return this.dims.reduce((count, size) => count * size, 1);
  }

  get data(): Elements {
    if (!this.cpuData) throw new Error('The tensor is disposed');
    return this.cpuData;
  }

  async getData(): Promise<Elements> {
    return this.data;
  }

  dispose(): void {
    this.cpuData = undefined;
    this.dataLocation = 'none';
  }
}

export type Tensors<Elements extends Data = Data> = Record<string, Tensor<Elements>>;
