import { fail } from '../errors.ts';
import { type Device, deviceLost, type Launch, type Program, type Schedule, uniformBlocks } from '../gpu/device.ts';
import { type Placed, QUAD_BYTES, tooLarge, type Words } from '../gpu/layout.ts';
import type { GpuPlan, Step } from '../gpu/plan.ts';
import { runTimed } from './timing.ts';

const ERROR_KINDS: readonly GPUErrorFilter[] = ['validation', 'internal', 'out-of-memory'];

/** The key in `buffers` of a tensor's home, or of one of the device's own. */
type BufferKey = number | 'uniforms' | 'readback';

interface Pipeline {
  readonly pipeline: GPUComputePipeline;
  readonly tensorLayout: GPUBindGroupLayout;
}

class WebGpuDevice implements Device {
  broken = false;
  readonly #device: GPUDevice;
  readonly #largestBinding: number;
  readonly #buffers = new Map<BufferKey, GPUBuffer>();
  readonly #uniformLayout: GPUBindGroupLayout;
  readonly #tensorGroups = new Map<Step, GPUBindGroup>();
  #pipelines: Pipeline[] = [];
  #uniformGroup: GPUBindGroup | null = null;
  #uniformStride = 0;
  #loss?: GPUDeviceLostInfo;
  #errors?: Promise<(GPUError | null)[]>;

  constructor(device: GPUDevice) {
    this.#device = device;
    this.#largestBinding = Math.min(device.limits.maxBufferSize, device.limits.maxStorageBufferBindingSize);
    this.#uniformLayout = this.#layout([{ type: 'uniform', hasDynamicOffset: true }]);
    device.lost.then((loss) => {
      this.#loss = loss;
      this.broken = true;
    });
  }

  async watch(work: () => Promise<void>): Promise<void> {
    for (const kind of ERROR_KINDS) this.#device.pushErrorScope(kind);
    this.#errors = undefined;
    try {
      await work();
    } finally {
      // These are the cause of whatever else went wrong. The scopes come off in reverse, so memory is first.
      const [outOfMemory, ...others] = await this.#askForErrors();
      const error = outOfMemory ?? others.find(Boolean);
      this.broken ||= !!error;
      if (this.#loss) deviceLost('WebGPU device', this.#loss.message);
      if (error) fail(outOfMemory ? 'OUT_OF_MEMORY' : 'RUN_FAILED', 'WebGPU reported an error', error);
    }
  }

  async compile(programs: readonly Program[]): Promise<void> {
    const device = this.#device;
    const compileOne = async ({ source, reads, writes }: Program): Promise<Pipeline> => {
      const tensorLayout = this.#layout(
        Array.from({ length: reads + writes }, (_, i) => ({ type: i < reads ? 'read-only-storage' : 'storage' })),
      );
      const pipeline = await device.createComputePipelineAsync({
        layout: device.createPipelineLayout({ bindGroupLayouts: [tensorLayout, this.#uniformLayout] }),
        compute: { module: device.createShaderModule({ code: source }), entryPoint: 'main' },
      });
      return { pipeline, tensorLayout };
    };
    this.#pipelines = await Promise.all(programs.map(compileOne));
  }

  transferQuads({ quads }: Placed): number {
    return quads;
  }

  reserve(tensors: readonly Placed[]): void {
    const limit = this.#largestBinding;
    // The largest first, so that each home is made once.
    for (const tensor of [...tensors].sort((a, b) => b.quads - a.quads)) {
      if (tensor.quads * QUAD_BYTES > limit) tooLarge(tensor, `buffers of ${limit} bytes`);
      this.#grow(
        tensor.home,
        tensor.quads * QUAD_BYTES,
        GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST,
      );
    }
  }

  free({ home }: Placed): void {
    this.#buffers.get(home)?.destroy();
    this.#buffers.delete(home);
  }

  write(tensor: Placed, words: Words): void {
    this.#device.queue.writeBuffer(this.#buffer(tensor.home), 0, words);
  }

  prepare({ launches, readbacks, results }: Schedule): void {
    const device = this.#device;
    const { maxBufferSize } = device.limits;
    const excess = readbacks.find(({ tensor, offset }) => offset + tensor.quads * QUAD_BYTES > maxBufferSize);
    if (excess) tooLarge(excess.tensor, `${maxBufferSize} bytes for all outputs together`);
    this.#grow('readback', results.length, GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST);

    const bind = (layout: GPUBindGroupLayout, resources: GPUBufferBinding[]): GPUBindGroup =>
      device.createBindGroup({ layout, entries: resources.map((resource, binding) => ({ binding, resource })) });
    const blocks = launches.map((launch) => launch.words);
    const { words, stride } = uniformBlocks(blocks, device.limits.minUniformBufferOffsetAlignment);
    const uniforms = this.#grow(
      'uniforms',
      Math.max(words.byteLength, stride),
      GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST,
    );
    device.queue.writeBuffer(uniforms, 0, words);
    if (stride !== this.#uniformStride) this.#uniformGroup = null;
    this.#uniformStride = stride;
    this.#uniformGroup ??= bind(this.#uniformLayout, [{ buffer: uniforms, size: stride }]);

    for (const { step, reads, writes } of launches) {
      if (this.#tensorGroups.has(step)) continue;
      const buffers = [...reads, ...writes].map(({ home }) => ({ buffer: this.#buffer(home) }));
      this.#tensorGroups.set(step, bind(this.#pipelines[step.program].tensorLayout, buffers));
    }
  }

  async execute({ launches, readbacks, results }: Schedule, milliseconds?: number[]): Promise<void> {
    const device = this.#device;
    const encode = (pass: GPUComputePassEncoder, i: number): void => this.#dispatch(pass, launches[i], i);
    const encoder = device.createCommandEncoder();
    if (milliseconds) {
      await this.#unlessLost(runTimed(device, launches.length, encode, milliseconds));
    } else {
      const pass = encoder.beginComputePass();
      for (let i = 0; i < launches.length; i++) encode(pass, i);
      pass.end();
    }
    const readback = this.#buffer('readback');
    for (const { tensor, offset } of readbacks) {
      encoder.copyBufferToBuffer(this.#buffer(tensor.home), 0, readback, offset, tensor.quads * QUAD_BYTES);
    }
    device.queue.submit([encoder.finish()]);
    if (!readbacks.length) return;
    // Reading back ends a run, so the errors can share its round trip.
    this.#askForErrors();
    await this.#unlessLost(
      readback.mapAsync(GPUMapMode.READ, 0, results.length).then(() => {
        results.set(new Uint8Array(readback.getMappedRange(0, results.length)));
        readback.unmap();
      }),
    );
  }

  release(): void {
    for (const buffer of this.#buffers.values()) buffer.destroy();
    this.#buffers.clear();
    this.#tensorGroups.clear();
    this.#device.destroy();
  }

  #askForErrors(): Promise<(GPUError | null)[]> {
    this.#errors ??= Promise.all(ERROR_KINDS.map(() => this.#device.popErrorScope().catch(() => null)));
    return this.#errors;
  }

  /** A mapping may be aborted before the device says that it is lost. */
  async #unlessLost(work: Promise<void>): Promise<void> {
    try {
      await work;
    } catch (error) {
      this.broken = true;
      if ((error as Error).name === 'AbortError') deviceLost('WebGPU device');
      throw error;
    }
  }

  #layout(buffers: readonly GPUBufferBindingLayout[]): GPUBindGroupLayout {
    const entries = buffers.map((buffer, binding) => ({ binding, buffer, visibility: GPUShaderStage.COMPUTE }));
    return this.#device.createBindGroupLayout({ entries });
  }

  #buffer(key: BufferKey): GPUBuffer {
    return this.#buffers.get(key) as GPUBuffer;
  }

  /** Buffers never shrink, and grow by a half at least, so changing shapes soon stop making any, or bind groups. */
  #grow(key: BufferKey, bytes: number, usage: number): GPUBuffer {
    const old = this.#buffers.get(key);
    if (old && old.size >= bytes) return old;
    old?.destroy();
    this.#tensorGroups.clear();
    this.#uniformGroup = null;
    const ample = Math.min((old?.size ?? 0) * 1.5, this.#largestBinding);
    const size = Math.max(bytes, ample - (ample % QUAD_BYTES), QUAD_BYTES);
    const buffer = this.#device.createBuffer({ size, usage });
    this.#buffers.set(key, buffer);
    return buffer;
  }

  #dispatch(pass: GPUComputePassEncoder, { step, count }: Launch, position: number): void {
    const lines = Math.ceil(count / this.#device.limits.maxComputeWorkgroupsPerDimension);
    pass.setPipeline(this.#pipelines[step.program].pipeline);
    pass.setBindGroup(0, this.#tensorGroups.get(step) ?? null);
    pass.setBindGroup(1, this.#uniformGroup, [position * this.#uniformStride]);
    pass.dispatchWorkgroups(Math.ceil(count / lines), lines);
  }
}

export async function openWebGpu(plan: GpuPlan): Promise<Device> {
  const gpu =
    globalThis.navigator?.gpu ?? fail('UNSUPPORTED', 'WebGPU is not available here, or not in a secure context');
  const adapter = (await gpu.requestAdapter()) ?? fail('UNSUPPORTED', 'WebGPU has no adapter here');
  // Only these two limits depend on the model, and with dynamic shapes no bound is known.
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const device = await adapter.requestDevice({
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize },
    requiredFeatures: plan.profile && adapter.features.has('timestamp-query') ? ['timestamp-query'] : [],
  });
  return new WebGpuDevice(device);
}
