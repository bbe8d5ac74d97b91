import type { ProfileEntry } from '../../types/index.d.ts';
import type { WasmStage } from '../manifest.ts';

export interface Profiler {
  /** Runs the stage's steps one by one. */
  run(stage: WasmStage): void;
  entries(): ProfileEntry[];
}

/** `runStep` takes a step's offset in the heap. What runs `atLoad` is left out of the entries. */
export function createProfiler(runStep: (at: number) => void, atLoad: WasmStage): Profiler {
  const stages = new Map<WasmStage, ProfileEntry[]>();
  const clock = globalThis.performance ?? Date;
  return {
    run(stage) {
      const entries =
        stages.get(stage) ?? (stage.labels ?? []).map((label) => ({ ...label, calls: 0, milliseconds: 0 }));
      if (stage !== atLoad) stages.set(stage, entries);
      let at = stage.table;
      let before = clock.now();
      entries.forEach((entry, step) => {
        runStep(at);
        const after = clock.now();
        entry.calls++;
        entry.milliseconds += after - before;
        before = after;
        at += 4 * (1 + stage.steps[step].length);
      });
    },
    entries: () => [...stages.values()].flat().map((entry) => ({ ...entry, nodes: [...entry.nodes] })),
  };
}
