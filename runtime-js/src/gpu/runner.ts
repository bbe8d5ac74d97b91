// The part of a GPU back end that knows nothing of WebGL or WebGPU: setting up, recovering, and a run's two ends.

import type { Feed, LoadOptions, Located, ProfileEntry } from '../../types/index.d.ts';
import type { AsyncRunner, Backend } from '../backend.ts';
import type { ControlFlow } from '../control.ts';
import { fail, quote } from '../errors.ts';
import { type CheckedFeeds, refuse } from '../feeds.ts';
import type { Picture } from '../picture.ts';
import { arrayOf, elementCount, type Value } from '../tensor.ts';
import type { Device, DeviceOpener, Program } from './device.ts';
import { GpuEngine, type GpuValue, type Resident } from './engine.ts';
import { outputOf, type Upload } from './exchange.ts';
import { NO_ELEMENTS } from './layout.ts';
import type { GpuPlan, GpuStage, Step } from './plan.ts';
import { GpuStates } from './states.ts';

const ID_BYTES = 4;

function stepsOf({ steps, next }: GpuStage): Step[] {
  const nested = next.kind === 'if' ? [...next.whenTrue, ...next.whenFalse] : next.kind === 'loop' ? next.body : [];
  return [...steps.flatMap((step) => ('times' in step ? step.steps : step)), ...nested.flatMap(stepsOf)];
}

function programsOf(plan: GpuPlan, file: Uint8Array): Program[] {
  const sources = new TextDecoder().decode(file.subarray(ID_BYTES)).split('\0');
  const programs: Program[] = [];
  for (const { program, reads, writes } of [plan.prepare, ...plan.stages].flatMap(stepsOf)) {
    programs[program] = { source: sources[program], reads: reads.length, writes: writes.length };
  }
  return programs;
}

/** For each output, whether the caller gets it on the GPU. States and texts are put in order by the processor. */
function outputsOnGpu(plan: GpuPlan, { preferredOutputLocation: wish = 'cpu' }: LoadOptions): boolean[] {
  const { outputs } = FOLDER.manifest;
  const wishes = new Map(
    typeof wish === 'object' && wish ? Object.entries(wish) : outputs.map(({ name }) => [name, wish]),
  );
  for (const [name, location] of wishes) {
    if (!outputs.some((output) => output.name === name)) fail('BAD_OPTION', `There is no output ${quote(name)}`);
    if (location !== 'cpu' && location !== 'gpu-buffer') {
      fail('BAD_OPTION', `preferredOutputLocation takes "cpu" or "gpu-buffer", not ${quote(location)}`);
    }
  }
  return outputs.map(
    ({ name, isText }, k) =>
      wishes.get(name) === 'gpu-buffer' && !isText && !plan.states?.some(({ output }) => output === k),
  );
}

interface Setting {
  readonly plan: GpuPlan;
  readonly open: () => Promise<Device>;
  /** Kept, to set up another device after one is lost. */
  readonly shaders: Promise<Uint8Array>;
  readonly weights: Promise<Uint8Array>;
  readonly staysOnGpu: readonly boolean[];
  readonly controlFlow?: ControlFlow;
}

class GpuRunner implements AsyncRunner {
  readonly states: GpuStates;
  readonly #setting: Setting;
  readonly #profile = new Map<Step, ProfileEntry>();
  #device: Device;
  /** Undefined until the device is set up. */
  #engine?: GpuEngine;
  #isReleased = false;

  constructor(setting: Setting, device: Device) {
    this.#setting = setting;
    this.#device = device;
    this.states = new GpuStates(setting.plan);
    for (const step of setting.plan.stages.flatMap(stepsOf)) {
      if (step.label) this.#profile.set(step, { ...step.label, calls: 0, milliseconds: 0 });
    }
  }

  get device(): GPUDevice | undefined {
    return this.#device.native;
  }

  /** Compiles while the weights arrive. A static model is laid out too, so that one that doesn't fit fails to load. */
  async setUp(): Promise<GpuEngine> {
    const { plan, shaders, weights, controlFlow } = this.#setting;
    const device = this.#device;
    const engine = new GpuEngine(plan, device, this.#profile, controlFlow);
    this.#isReleased = false;
    this.states.moveTo(engine);
    await this.#blamingDevice(async () => {
      const fixed = device.watch(() => engine.reserveFixed());
      const writeWeights = ({ buffer }: Uint8Array): void => {
        for (const tensor of fixed) {
          if (tensor.at === undefined || !tensor.quads) continue;
          engine.write(tensor, new arrayOf[tensor.type](buffer as ArrayBuffer, tensor.at, elementCount(tensor.dims)));
        }
      };
      // A file may still arrive after the load has failed or been aborted, and must then make nothing.
      const arrival = (file: Uint8Array): Uint8Array =>
        this.#isReleased ? fail('RELEASED', 'The load has ended') : file;
      await Promise.all([
        shaders.then((file) => device.compile(programsOf(plan, arrival(file)))),
        weights.then((file) => device.watch(() => writeWeights(arrival(file)))),
      ]);
      await engine.run([plan.prepare], []);
      device.watch(() => {
        for (const tensor of fixed) if (tensor.fixed === 'spent') device.free(tensor);
        const [first] = plan.stages;
        if (!this.#isReleased && !first.receive.some(({ binds, values }) => binds || values)) engine.prepare(first, []);
      });
      await device.settle();
    });
    this.#engine = engine;
    return engine;
  }

  takes(feed: Feed): boolean {
    return ['gpu-buffer', 'texture', 'picture'].includes(feed.location as string);
  }

  async capture<T>(feeds: CheckedFeeds, use: (copies: CheckedFeeds) => Promise<T>): Promise<T> {
    const uploads: Upload[] = [];
    try {
      return await use(
        feeds.map((feed, position): GpuValue | undefined => {
          if (!feed?.onGpu) return feed && { data: feed.data.slice(), dims: [...feed.dims] };
          return { data: NO_ELEMENTS, dims: [...feed.dims], fill: this.#filler(feed.onGpu, position, uploads) };
        }),
      );
    } finally {
      for (const upload of uploads) upload.free();
    }
  }

  async run(feeds: readonly Value[], wanted?: readonly number[]): Promise<readonly Value[]> {
    const { plan, staysOnGpu } = this.#setting;
    const engine = this.#engine && !this.#device.broken ? this.#engine : await this.#recover();
    const isState = (position: number) => plan.states?.some(({ output }) => output === position);
    const positions = [...new Set(wanted ?? [...staysOnGpu.keys()].filter((position) => !isState(position)))];
    const fetched = positions.filter((position) => !staysOnGpu[position]);
    const values: GpuValue[] = [...feeds];
    this.states.complete(values);
    return this.#blamingDevice(async () => {
      const residents = await engine.run(plan.stages, values, [...new Set([...fetched, ...this.states.deciding])]);
      this.states.results = residents;
      const staying = positions.filter((position) => staysOnGpu[position]);
      // Reading back has waited for the device already.
      return fetched.length > 0 && staying.length === 0 ? residents : this.#withExports(residents, staying);
    });
  }

  profile(): ProfileEntry[] | undefined {
    if (!this.#setting.plan.profile) return undefined;
    return [...this.#profile.values()].map((entry) => ({ ...entry, nodes: [...entry.nodes] }));
  }

  release(): void {
    this.#engine = undefined;
    this.#isReleased = true;
    this.#device.release();
  }

  /** Gives the results at these positions memory of their own, and waits for the device. */
  async #withExports(residents: readonly Resident[], positions: readonly number[]): Promise<Value[]> {
    const device = this.#device;
    const results: Value[] = [...residents];
    try {
      for (const position of positions) {
        const { tensor, dims } = residents[position];
        const { type } = FOLDER.manifest.outputs[position];
        const exported = device.watch(() => device.exchange.give(tensor, type));
        results[position] = { data: NO_ELEMENTS, dims, onGpu: outputOf(exported, type, dims) };
      }
      await device.read([]);
      return results;
    } catch (error) {
      for (const { onGpu } of results) (onGpu as Located | undefined)?.dispose();
      throw error;
    }
  }

  /** A loss, or an error that the device reports, is the cause of whatever else went wrong. */
  #blamingDevice<T>(work: () => Promise<T>): Promise<T> {
    return work().catch(async (error) => {
      await this.#device.settle();
      throw error;
    });
  }

  async #recover(): Promise<GpuEngine> {
    this.release();
    this.#device = await this.#setting.open();
    return this.setUp();
  }

  /** A picture is uploaded at once, since the caller may close or redraw it. */
  #filler(feed: { picture?: Picture }, position: number, uploads: Upload[]): GpuValue['fill'] {
    const input = FOLDER.manifest.inputs[position];
    if (this.#setting.plan.stages[0].receive[position].values) refuse(input, 'decides sizes, so it needs its data');
    if (input.state?.outerAxis) refuse(input, 'is a cache, so it needs its data');
    const { picture } = feed;
    if (!picture) return (tensor) => this.#device.exchange.take(feed, input, tensor);

    const upload = (device: Device): Upload => {
      uploads.push(device.watch(() => device.exchange.upload(picture, input)));
      return uploads[uploads.length - 1];
    };
    const device = this.#device;
    const early = device.broken ? undefined : upload(device);
    return (tensor) => ((device === this.#device && early) || upload(this.#device)).sample(tensor);
  }
}

export function gpuBackend(name: string, openDevice: DeviceOpener, controlFlow?: ControlFlow): Backend<GpuPlan> {
  const files = [`${name}-shaders.bin`, `${name}-weights.bin`];
  return {
    files: () => files,
    async start(plan, { options, download }) {
      const staysOnGpu = outputsOnGpu(plan, options);
      const given = { device: options.device };
      const open = () => openDevice(plan, given);
      const device = await open();
      if (
        device.emulator &&
        FOLDER.manifest.avoidsSoftware &&
        !(options.backend ?? options.device ?? options.prefetched)
      ) {
        device.release();
        fail('UNSUPPORTED', `The GPU is emulated in software (${device.emulator}), which is slower than wasm`);
      }
      const [shaders, weights] = files.map((file) => download.read(file));
      // If setting up fails first, nothing else waits for these.
      Promise.allSettled([shaders, weights]);
      const runner = new GpuRunner({ plan, open, shaders, weights, staysOnGpu, controlFlow }, device);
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
