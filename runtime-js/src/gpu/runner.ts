// The part of a GPU back end that knows nothing of WebGL or WebGPU.

import type { ProfileEntry } from '../../types/index.d.ts';
import type { AsyncRunner, Backend } from '../backend.ts';
import { fail } from '../errors.ts';
import { Sizes } from '../sizes.ts';
import { arrayOf, elementCount, type Value } from '../tensor.ts';
import type { Device, Program } from './device.ts';
import { type Placed, pack, place, unpack } from './layout.ts';
import type { GpuPlan, Step, Steps } from './plan.ts';
import { launchesOf, type RunSchedule, scheduleRun, upload } from './schedule.ts';

/** Rejects if this host can't run the back end. */
type DeviceOpener = (plan: GpuPlan) => Promise<Device>;

const ID_BYTES = 4;

const plainSteps = (steps: Steps): Step[] => steps.flatMap((step) => ('times' in step ? step.steps : step));

function programsOf(plan: GpuPlan, file: Uint8Array): Program[] {
  const sources = new TextDecoder().decode(file.subarray(ID_BYTES)).split('\0');
  const programs: Program[] = [];
  for (const { program, reads, writes } of plainSteps([...plan.prepare, ...plan.steps])) {
    programs[program] = { source: sources[program], reads: reads.length, writes: writes.length };
  }
  return programs;
}

class GpuRunner implements AsyncRunner {
  readonly #plan: GpuPlan;
  readonly #open: DeviceOpener;
  /** Kept, to set up another device after one is lost. */
  readonly #files: { readonly shaders: Promise<Uint8Array>; readonly weights: Promise<Uint8Array> };
  readonly #sizes: Sizes;
  readonly #profile = new Map<Step, ProfileEntry>();
  #device: Device;
  #isSetUp = false;
  #isReleased = false;
  #schedule?: RunSchedule;
  /** The version of the sizes that the schedule is for. */
  #version = -1;

  constructor(plan: GpuPlan, open: DeviceOpener, device: Device, files: Promise<Uint8Array>[]) {
    this.#plan = plan;
    this.#open = open;
    this.#device = device;
    this.#files = { shaders: files[0], weights: files[1] };
    this.#sizes = new Sizes(plan.registers);
    for (const step of plainSteps(plan.steps)) {
      if (step.label) this.#profile.set(step, { ...step.label, calls: 0, milliseconds: 0 });
    }
  }

  /** Compiles while the weights arrive. A static model is laid out too, so that one that doesn't fit fails to load. */
  async setUp(): Promise<void> {
    const plan = this.#plan;
    const device = this.#device;
    this.#isReleased = false;
    await device.watch(async () => {
      const tensors = this.#placeTensors();
      const fixed = tensors.filter((tensor) => tensor.fixed);
      device.reserve(fixed);
      // A file may still arrive after the load has failed or been aborted, and must then make nothing.
      const arrival = (file: Uint8Array): Uint8Array =>
        this.#isReleased ? fail('RELEASED', 'The load has ended') : file;
      await Promise.all([
        this.#files.shaders.then((file) => device.compile(programsOf(plan, arrival(file)))),
        this.#files.weights.then((file) => this.#writeWeights(fixed, arrival(file))),
      ]);
      const launches = launchesOf(plan.prepare, tensors, this.#sizes);
      if (launches.length) {
        const schedule = { launches, readbacks: [], results: new Uint8Array() };
        device.prepare(schedule);
        await device.execute(schedule);
      }
      for (const tensor of fixed) if (tensor.fixed === 'spent') device.free(tensor);
      if (!plan.inputs.some(({ binds, values }) => binds || values)) this.#layOut();
    });
    this.#isSetUp = true;
  }

  async run(feeds: readonly Value[]): Promise<readonly Value[]> {
    if (this.#device.broken || !this.#isSetUp) {
      this.release();
      this.#device = await this.#open(this.#plan);
      await this.setUp();
    }
    const device = this.#device;
    const milliseconds = this.#plan.profile ? [] : undefined;
    for (const [i, port] of this.#plan.inputs.entries()) this.#sizes.bind(port, feeds[i]);
    await device.watch(async () => {
      const schedule = this.#layOut();
      for (const [i, feed] of schedule.feeds.entries()) {
        if (!feed?.tensor.quads) continue;
        pack(feed.tensor, feeds[i].data, feed.words);
        device.write(feed.tensor, feed.words);
      }
      await device.execute(schedule, milliseconds);
    });
    const { launches, checks, outputs } = this.#schedule as RunSchedule;
    milliseconds?.forEach((time, i) => {
      const entry = this.#profile.get(launches[i].step) as ProfileEntry;
      entry.calls++;
      entry.milliseconds += time;
    });
    for (const { words, message } of checks) if (words[0]) fail('BAD_FEED', message);
    return outputs.map(({ tensor, words, value }) => {
      unpack(tensor, words, value.data);
      return value;
    });
  }

  profile(): ProfileEntry[] | undefined {
    if (!this.#plan.profile) return undefined;
    return [...this.#profile.values()].map((entry) => ({ ...entry, nodes: [...entry.nodes] }));
  }

  release(): void {
    this.#isSetUp = false;
    this.#isReleased = true;
    this.#schedule = undefined;
    this.#device.release();
  }

  #placeTensors(): Placed[] {
    return this.#plan.tensors.map((tensor) => place(tensor, this.#sizes.dims(tensor)));
  }

  #writeWeights(tensors: readonly Placed[], file: Uint8Array): void {
    for (const tensor of tensors) {
      if (tensor.at === undefined || !tensor.quads) continue;
      const { words } = upload(this.#device, tensor);
      pack(tensor, new arrayOf[tensor.type](file.buffer as ArrayBuffer, tensor.at, elementCount(tensor.dims)), words);
      this.#device.write(tensor, words);
    }
  }

  #layOut(): RunSchedule {
    if (this.#schedule && this.#version === this.#sizes.version) return this.#schedule;
    this.#schedule = undefined;
    this.#sizes.compute(this.#plan);
    const tensors = this.#placeTensors();
    this.#device.reserve(tensors.filter((tensor) => !tensor.fixed));
    const schedule = scheduleRun(this.#plan, tensors, this.#sizes, this.#device);
    this.#device.prepare(schedule);
    this.#version = this.#sizes.version;
    this.#schedule = schedule;
    return schedule;
  }
}

export function gpuBackend(name: string, open: DeviceOpener): Backend<GpuPlan> {
  const files = [`${name}-shaders.bin`, `${name}-weights.bin`];
  return {
    files: () => files,
    async start(plan, { download }) {
      const device = await open(plan);
      const arriving = files.map((file) => download.read(file));
      // If setting up fails first, nothing else waits for these.
      Promise.allSettled(arriving);
      const runner = new GpuRunner(plan, open, device, arriving);
      try {
        await download.unlessAborted(runner.setUp());
        return runner;
      } catch (error) {
        runner.release();
        throw error;
      }
    },
  };
}
