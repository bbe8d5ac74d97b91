// Sends commands to a device, waits for it, and keeps track of its errors. The device may be the application's, and
// serve other models too, so no error scope stays open across an await.

import { fail } from '../errors.ts';
import { deviceLost } from '../gpu/device.ts';

const ERROR_KINDS: readonly GPUErrorFilter[] = ['validation', 'internal', 'out-of-memory'];

/** One listener for each device: it would keep every model alive that was ever loaded on it. */
const losses = new WeakMap<GPUDevice, { reason?: string }>();

export class Queue {
  readonly device: GPUDevice;
  readonly #loss: { reason?: string };
  readonly #pipelines = new Map<string, GPUComputePipeline>();
  #hasFailed = false;
  #encoder?: GPUCommandEncoder;
  /** Each resolves to what rejects the run, if anything does. */
  #verdicts: Promise<(() => never) | null>[] = [];

  constructor(device: GPUDevice) {
    this.device = device;
    const loss = losses.get(device) ?? {};
    if (!losses.has(device)) device.lost.then(({ message }) => Object.assign(loss, { reason: message }));
    losses.set(device, loss);
    this.#loss = loss;
  }

  get broken(): boolean {
    return this.#hasFailed || this.#loss.reason !== undefined;
  }

  get encoder(): GPUCommandEncoder {
    this.#encoder ??= this.device.createCommandEncoder();
    return this.#encoder;
  }

  /** It has to come before a buffer that the commands use is written or destroyed. */
  submit(): void {
    const encoder = this.#encoder;
    this.#encoder = undefined;
    if (encoder) this.device.queue.submit([encoder.finish()]);
  }

  write(buffer: GPUBuffer, words: ArrayBufferView<ArrayBuffer>): void {
    this.submit();
    // Deno rejects an empty write.
    if (words.byteLength > 0) this.device.queue.writeBuffer(buffer, 0, words);
  }

  /** Folds a launch of more workgroups than one dimension allows into two. */
  dispatch(pass: GPUComputePassEncoder, count: number): void {
    const lines = Math.ceil(count / this.device.limits.maxComputeWorkgroupsPerDimension);
    pass.dispatchWorkgroups(Math.ceil(count / lines), lines);
  }

  /** One of the runtime's own shaders, compiled when it is first needed. */
  pipeline(code: string): GPUComputePipeline {
    const { device } = this;
    const pipeline =
      this.#pipelines.get(code) ??
      device.createComputePipeline({ layout: 'auto', compute: { module: device.createShaderModule({ code }) } });
    this.#pipelines.set(code, pipeline);
    return pipeline;
  }

  bind(pipeline: GPUPipelineBase, resources: readonly GPUBindingResource[]): GPUBindGroup {
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return this.device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  }

  compute(pipeline: GPUComputePipeline, resources: readonly GPUBindingResource[], workgroups: number): void {
    const pass = this.encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, this.bind(pipeline, resources));
    this.dispatch(pass, workgroups);
    pass.end();
  }

  watch<T>(work: () => T): T {
    for (const kind of ERROR_KINDS) this.device.pushErrorScope(kind);
    try {
      return work();
    } finally {
      // The scopes come off in reverse, so memory is first.
      for (const code of ['OUT_OF_MEMORY', 'RUN_FAILED', 'RUN_FAILED'] as const) {
        const error = this.#popScope().then((found) => {
          this.#hasFailed ||= !!found;
          return found;
        });
        this.rejectIf(error, (cause) => fail(code, 'WebGPU reported an error', cause));
      }
    }
  }

  /** Submits `work` by itself, and gives its error. Such a one is the caller's fault, and the device stays in use. */
  validate(work: () => void): Promise<GPUError | null> {
    this.submit();
    this.device.pushErrorScope('validation');
    let error: Promise<GPUError | null>;
    try {
      work();
      this.submit();
    } finally {
      error = this.#popScope();
    }
    return error;
  }

  /** Rejects the run under way if `fault` turns out to be one. */
  rejectIf<T>(fault: Promise<T>, reject: (fault: T) => never): void {
    this.#verdicts.push(
      fault.then(
        (found) => (found ? () => reject(found) : null),
        () => null,
      ),
    );
  }

  async settle(): Promise<void> {
    if (this.#encoder) this.watch(() => this.submit());
    const verdicts = await this.wait(Promise.all(this.#verdicts.splice(0)));
    if (this.#loss.reason !== undefined) deviceLost('WebGPU device', this.#loss.reason);
    verdicts.find(Boolean)?.();
  }

  async wait<T>(work: Promise<T>): Promise<T> {
    // Firefox looks for finished work only every 100 ms, or when more is submitted.
    const nudging = navigator.userAgent.includes('Firefox')
      ? setInterval(() => this.device.queue.submit([]), 1)
      : undefined;
    try {
      return await work;
    } catch (error) {
      this.#hasFailed = true;
      // A mapping may be aborted before the device says that it is lost.
      if ((error as Error).name === 'AbortError') deviceLost('WebGPU device');
      throw error;
    } finally {
      clearInterval(nudging);
    }
  }

  /** Gives what `use` makes of the first bytes of a buffer that can be mapped. */
  async mapped<T>(buffer: GPUBuffer, bytes: number, use: (content: ArrayBuffer) => T): Promise<T> {
    await this.wait(buffer.mapAsync(GPUMapMode.READ, 0, bytes));
    try {
      return use(buffer.getMappedRange(0, bytes));
    } finally {
      buffer.unmap();
    }
  }

  #popScope(): Promise<GPUError | null> {
    return this.device.popErrorScope().catch(() => null);
  }
}
