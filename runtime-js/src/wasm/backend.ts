import type { LoadOptions } from '../../types/index.d.ts';
import type { Backend, Loading, SyncRunner } from '../backend.ts';
import { type Download, OTHER_CONVERSION } from '../download.ts';
import { fail } from '../errors.ts';
import type { WasmPlan } from '../manifest.ts';
import { instantiate, type Kernels, type ThreadSetup } from './kernels.ts';
import { Machine, type WasmControl } from './machine.ts';
import { createMemory, stackEnd } from './memory.ts';
import type { Pool, PoolStarter } from './pool.ts';
import { hasRelaxedSimd } from './relaxed.ts';

/** What is bundled only for the models that need it. */
interface Parts {
  readonly startPool?: PoolStarter;
  readonly control?: WasmControl;
}

const usesRelaxed = ({ relaxedSimd }: LoadOptions): boolean => relaxedSimd !== false && hasRelaxedSimd();

async function compile(download: Download, name: string): Promise<WebAssembly.Module> {
  const content = await download.content(name);
  if (content instanceof WebAssembly.Module) return content;
  return WebAssembly.compile(content).catch((error) =>
    fail('UNSUPPORTED', `Could not compile ${name}. It needs SIMD, and 'wasm-unsafe-eval' in a page's policy`, error),
  );
}

async function link(plan: WasmPlan, name: string, setup: ThreadSetup, pool?: Pool): Promise<Kernels> {
  const mismatch = (cause?: unknown): never => fail('FILE_MISMATCH', `${name} ${OTHER_CONVERSION}`, cause);
  const kernels = await instantiate(setup, pool?.waiting).catch(mismatch);
  return kernels.id() === (plan.id | 0) ? kernels : mismatch();
}

/** A function of its own, so that the runner's closures keep nothing of the load alive. */
function createRunner(plan: WasmPlan, machine: Machine, memory: WebAssembly.Memory, pool?: Pool): SyncRunner {
  machine.run([plan.prepare], []);
  return {
    memory,
    threads: WITH_THREADS ? pool?.threads : 1,
    runSync: (feeds) => machine.run(plan.stages, feeds),
    place: (feeds) => machine.prepare(plan.stages[0], feeds).receive,
    profile: () => machine.profiler?.entries(),
    release: () => (WITH_THREADS ? pool?.release() : undefined),
  };
}

async function start(plan: WasmPlan, loading: Loading, { startPool, control }: Parts): Promise<SyncRunner> {
  const { options, download } = loading;
  const threaded = (options.threads ?? 1) > 1;
  if (threaded && !WITH_THREADS)
    loading.note('NOT_CONVERTED', 'Using one thread: the model was converted without --threads');
  const relaxed = usesRelaxed(options);
  // The workers start while the files arrive.
  const pool = WITH_THREADS && threaded ? startPool?.(plan, loading) : undefined;
  try {
    const suffix = pool ? '-threads.wasm' : '.wasm';
    const name = (relaxed && download.offers(`relaxed${suffix}`) ? 'relaxed' : 'simd') + suffix;
    const heap = stackEnd(plan, (pool?.threads ?? 1) - 1);
    const memory = (pool?.memory ?? createMemory)(heap + plan.heapBytes, plan.grows);
    const startThreads = async (): Promise<Kernels> => {
      const module = await compile(download, name);
      const kernels = await link(plan, name, { module, memory, stack: stackEnd(plan, 0) }, pool);
      return pool ? download.unlessAborted(pool.serve(module, memory, kernels)) : kernels;
    };
    const weights = new Uint8Array(memory.buffer, heap + plan.weightsAt, download.size('weights.bin'));
    const [kernels] = await Promise.all([startThreads(), download.read('weights.bin', weights)]);
    return createRunner(plan, new Machine(plan, kernels, memory, heap, control), memory, pool);
  } catch (error) {
    // Nothing more may be written to a memory that the next load can get.
    if (WITH_THREADS) {
      download.close();
      await pool?.release();
    }
    throw error;
  }
}

export function wasmBackend(parts: Parts): Backend<WasmPlan> {
  return {
    files(_plan, options) {
      // The plain module is small, and leaves load() free to turn relaxed SIMD or threads off.
      const builds = usesRelaxed(options) ? ['simd', 'relaxed'] : ['simd'];
      const suffixes = WITH_THREADS && (options.threads ?? 1) > 1 ? ['.wasm', '-threads.wasm'] : ['.wasm'];
      return [...builds.flatMap((build) => suffixes.map((suffix) => build + suffix)), 'weights.bin'];
    },
    start: (plan, loading) => start(plan, loading, parts),
  };
}
