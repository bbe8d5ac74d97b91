import type { LoadOptions } from '../../types/index.d.ts';
import { fail } from '../errors.ts';
import { type Device, type Program, readOffsets, type Schedule, uniformBlocks, wordsAt } from '../gpu/device.ts';
import { EMULATORS } from '../gpu/emulators.ts';
import { type Placed, QUAD_BYTES, tooLarge, type Words } from '../gpu/layout.ts';
import type { GpuPlan, Step } from '../gpu/plan.ts';
import { WebGpuExchange } from './exchange.ts';
import { Queue } from './queue.ts';
import { runTimed } from './timing.ts';
import { abilitiesOf, FEATURES, variantFor } from './variants.ts';

/** The key in `buffers` of a tensor's home, of a schedule's uniforms, or of the one for reading back. */
type BufferKey = number | Schedule | 'readback';

interface Pipeline {
  readonly pipeline: GPUComputePipeline;
  readonly tensorLayout: GPUBindGroupLayout;
}

interface Uniforms {
  readonly buffer: GPUBuffer;
  readonly stride: number;
  readonly group: GPUBindGroup;
}

class WebGpuDevice implements Device {
  readonly native: GPUDevice;
  readonly emulator?: string;
  readonly exchange: WebGpuExchange;
  readonly #isOwn: boolean;
  readonly #queue: Queue;
  readonly #largestBinding: number;
  readonly #buffers = new Map<BufferKey, GPUBuffer>();
  readonly #uniformLayout: GPUBindGroupLayout;
  readonly #uniforms = new Map<Schedule, Uniforms>();
  readonly #tensorGroups = new Map<Step, GPUBindGroup>();
  #pipelines: Pipeline[] = [];
  #results = new Uint8Array();

  /** A device that came without its adapter is the application's. */
  constructor(device: GPUDevice, adapter?: GPUAdapter) {
    const { vendor, architecture, description, isFallbackAdapter } = adapter?.info ?? {};
    const name = [vendor, architecture, description].filter(Boolean).join(' ');
    this.emulator = isFallbackAdapter || EMULATORS.test(name) ? name || 'a fallback adapter' : undefined;
    this.native = device;
    this.#isOwn = !!adapter;
    this.#queue = new Queue(device);
    this.exchange = new WebGpuExchange(this.#queue, ({ home }) => this.#buffer(home));
    this.#largestBinding = Math.min(device.limits.maxBufferSize, device.limits.maxStorageBufferBindingSize);
    this.#uniformLayout = this.#layout([{ type: 'uniform', hasDynamicOffset: true }]);
  }

  get broken(): boolean {
    return this.#queue.broken;
  }

  watch<T>(work: () => T): T {
    return this.#queue.watch(work);
  }

  settle(): Promise<void> {
    return this.#queue.settle();
  }

  async compile(programs: readonly Program[]): Promise<void> {
    const device = this.native;
    const abilities = await abilitiesOf(this.#queue, programs);
    const compileOne = async ({ source, reads, writes }: Program): Promise<Pipeline> => {
      const tensorLayout = this.#layout(
        Array.from({ length: reads + writes }, (_, i) => ({ type: i < reads ? 'read-only-storage' : 'storage' })),
      );
      const pipeline = await device.createComputePipelineAsync({
        layout: device.createPipelineLayout({ bindGroupLayouts: [tensorLayout, this.#uniformLayout] }),
        compute: { module: device.createShaderModule({ code: variantFor(abilities, source) }), entryPoint: 'main' },
      });
      return { pipeline, tensorLayout };
    };
    this.#pipelines = await Promise.all(this.watch(() => programs.map(compileOne)));
  }

  transferQuads({ quads }: Placed): number {
    return quads;
  }

  reserve(tensors: readonly Placed[]): void {
    const limit = this.#largestBinding;
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    // The largest first, so that each home is made once.
    for (const tensor of [...tensors].sort((a, b) => b.quads - a.quads)) {
      if (tensor.quads * QUAD_BYTES > limit) tooLarge(tensor, `buffers of ${limit} bytes`);
      this.#grow(tensor.home, tensor.quads * QUAD_BYTES, usage, tensor.lasting);
    }
  }

  free({ home }: Placed): void {
    this.#queue.submit();
    this.#buffers.get(home)?.destroy();
    this.#buffers.delete(home);
  }

  write({ home }: Placed, words: Words): void {
    this.#queue.write(this.#buffer(home), words);
  }

  copy(from: Placed, to: Placed, first: number): void {
    this.#copy(from, this.#buffer(to.home), first * QUAD_BYTES);
  }

  prepare(schedule: Schedule): void {
    const blocks = schedule.launches.map((launch) => launch.words);
    const { words, stride } = uniformBlocks(blocks, this.native.limits.minUniformBufferOffsetAlignment);
    const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
    const buffer = this.#grow(schedule, Math.max(words.byteLength, stride), usage);
    this.#queue.write(buffer, words);
    const earlier = this.#uniforms.get(schedule);
    if (earlier?.buffer === buffer && earlier.stride === stride) return;
    this.#uniforms.set(schedule, {
      buffer,
      stride,
      group: this.#bind(this.#uniformLayout, [{ buffer, size: stride }]),
    });
  }

  launch(schedule: Schedule): void {
    if (!schedule.launches.length) return;
    const pass = this.#queue.encoder.beginComputePass();
    for (let i = 0; i < schedule.launches.length; i++) this.#dispatch(pass, schedule, i);
    pass.end();
  }

  time(schedule: Schedule): Promise<number[]> {
    return runTimed(this.#queue, schedule.launches.length, (pass, i) => this.#dispatch(pass, schedule, i));
  }

  async read(tensors: readonly Placed[]): Promise<Words[]> {
    const queue = this.#queue;
    const offsets = readOffsets(this, tensors);
    const bytes = offsets[tensors.length];
    const { maxBufferSize } = this.native.limits;
    const excess = tensors.find((_, i) => offsets[i + 1] > maxBufferSize);
    if (excess) tooLarge(excess, `${maxBufferSize} bytes for all outputs together`);
    if (this.#results.length < bytes) this.#results = new Uint8Array(bytes);

    const arrival = this.watch(() => {
      const readback = bytes
        ? this.#grow('readback', bytes, GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST)
        : undefined;
      if (readback) for (const [i, tensor] of tensors.entries()) this.#copy(tensor, readback, offsets[i]);
      queue.submit();
      return readback
        ? queue.mapped(readback, bytes, (content) => this.#results.set(new Uint8Array(content)))
        : queue.wait(this.native.queue.onSubmittedWorkDone());
    });
    // The errors were asked for first, so they share this round trip.
    await arrival.finally(() => this.settle());
    return wordsAt(this.#results, offsets, tensors);
  }

  release(): void {
    for (const buffer of this.#buffers.values()) buffer.destroy();
    this.#buffers.clear();
    this.#uniforms.clear();
    this.#tensorGroups.clear();
    this.exchange.release();
    if (this.#isOwn) this.native.destroy();
  }

  #layout(buffers: readonly GPUBufferBindingLayout[]): GPUBindGroupLayout {
    const entries = buffers.map((buffer, binding) => ({ binding, buffer, visibility: GPUShaderStage.COMPUTE }));
    return this.native.createBindGroupLayout({ entries });
  }

  #bind(layout: GPUBindGroupLayout, resources: readonly GPUBufferBinding[]): GPUBindGroup {
    return this.native.createBindGroup({
      layout,
      entries: resources.map((resource, binding) => ({ binding, resource })),
    });
  }

  #buffer(key: BufferKey): GPUBuffer {
    return this.#buffers.get(key) as GPUBuffer;
  }

  #copy({ home, quads }: Placed, to: GPUBuffer, offset: number): void {
    if (quads) this.#queue.encoder.copyBufferToBuffer(this.#buffer(home), 0, to, offset, quads * QUAD_BYTES);
  }

  /** Buffers never shrink, and grow by a half at least, so changing shapes soon stop making any, or bind groups. */
  #grow(key: BufferKey, bytes: number, usage: number, keepsContents = false): GPUBuffer {
    const old = this.#buffers.get(key);
    if (old && old.size >= bytes) return old;
    const ample = Math.min((old?.size ?? 0) * 1.5, this.#largestBinding);
    const buffer = this.native.createBuffer({ size: Math.max(bytes, ample - (ample % QUAD_BYTES), QUAD_BYTES), usage });
    if (old) {
      if (keepsContents) this.#queue.encoder.copyBufferToBuffer(old, 0, buffer, 0, old.size);
      this.#queue.submit();
      old.destroy();
      if (typeof key === 'number' && key >= 0) this.#tensorGroups.clear();
    }
    this.#buffers.set(key, buffer);
    return buffer;
  }

  #dispatch(pass: GPUComputePassEncoder, schedule: Schedule, position: number): void {
    const { step, reads, writes, count } = schedule.launches[position];
    const { pipeline, tensorLayout } = this.#pipelines[step.program];
    const { group, stride } = this.#uniforms.get(schedule) as Uniforms;
    if (!this.#tensorGroups.has(step)) {
      const buffers = [...reads, ...writes].map(({ home }) => ({ buffer: this.#buffer(home) }));
      this.#tensorGroups.set(step, this.#bind(tensorLayout, buffers));
    }
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, this.#tensorGroups.get(step) ?? null);
    pass.setBindGroup(1, group, [position * stride]);
    this.#queue.dispatch(pass, count);
  }
}

export async function openWebGpu(plan: GpuPlan, { device: given }: LoadOptions): Promise<Device> {
  if (given)
    return 'createComputePipeline' in Object(given)
      ? new WebGpuDevice(given as GPUDevice)
      : fail('BAD_OPTION', 'device must be a GPUDevice');
  const gpu =
    globalThis.navigator?.gpu ?? fail('UNSUPPORTED', 'WebGPU is not available here, or not in a secure context');
  const adapter =
    (await gpu.requestAdapter()) ??
    // Older phones have only this level, and the shaders keep to it.
    (await gpu.requestAdapter({ featureLevel: 'compatibility' } as GPURequestAdapterOptions)) ??
    fail('UNSUPPORTED', 'WebGPU has no adapter here');
  // Only these two limits depend on the model, and with dynamic shapes no bound is known.
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const features: GPUFeatureName[] = plan.profile ? [...FEATURES, 'timestamp-query'] : FEATURES;
  const device = await adapter.requestDevice({
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize },
    requiredFeatures: features.filter((feature) => adapter.features.has(feature)),
  });
  return new WebGpuDevice(device, adapter);
}
