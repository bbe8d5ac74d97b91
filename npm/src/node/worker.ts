// The converter's thread in Node.

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { COMPILER_CRASHED } from '../advice.ts';
import { type Files, runCommand } from '../core.ts';
import { withGivenFiles } from '../disk.ts';
import { localDisk } from './disk.ts';
import type { Batch } from './processes.ts';
import { PHASE, type Report, type WorkerData } from './supervisor.ts';

const { module, request, phase } = workerData as WorkerData;
const port = parentPort as MessagePort;
const report = (message: Report, transfer: ArrayBuffer[] = []): void => port.postMessage(message, transfer);
const disk = localDisk(
  (scratch) => report({ scratch }),
  () => Atomics.compareExchange(phase, 0, PHASE.working, PHASE.replacing) !== PHASE.interrupted,
);

/** Runs Node processes in a new folder that holds `files`, and resolves to the files there that are `wanted`. */
async function inScratch(
  prefix: string,
  files: [string, Uint8Array][],
  processes: Batch,
  wanted: (name: string) => boolean,
): Promise<Files> {
  const root = disk.temporaryFolder;
  const { folder, failure } = disk.makeScratch(join(root, prefix));
  if (failure) throw new Error(`cannot make a folder in ${root}: ${failure}`);
  try {
    for (const [name, bytes] of files) {
      const path = join(folder, name);
      const reason = disk.makeFolder(dirname(path)) || disk.write(path, bytes);
      if (reason) throw new Error(`cannot write ${path}: ${reason}`);
    }
    report({ folder, processes });
    const [printed] = await once(port, 'message');
    if (printed) throw new Error(printed);
    const names = disk.list(folder).filter(wanted);
    return new Map(names.map((name) => [name, readFileSync(join(folder, name))]));
  } finally {
    disk.removeScratch(folder);
  }
}

const [outcome, buffers] = await runCommand(request, {
  module,
  disk: withGivenFiles(disk, request.given),
  progress: (progress) => report({ progress }),
  compile({ scratchPrefix, sources, usesEigen, modules }) {
    const script = fileURLToPath(new URL('./node-clang.js', import.meta.url));
    const job = Buffer.from(JSON.stringify({ sources: [...sources.keys()], usesEigen, modules }));
    const processes = { lists: modules.map(({ file }) => [script, file]), afterCrash: COMPILER_CRASHED };
    return inScratch(scratchPrefix, [...sources, ['job.json', job]], processes, (name) => name.endsWith('.wasm'));
  },
  run({ scratchPrefix, folder, inputs }) {
    const model = Array.from(folder, ([name, bytes]): [string, Uint8Array] => [`model/${name}`, bytes]);
    return inScratch(scratchPrefix, [...model, ...inputs], { lists: [['verify-driver.mjs']] }, (name) =>
      name.startsWith('result'),
    );
  },
});
Atomics.compareExchange(phase, 0, PHASE.replacing, PHASE.finished);
Atomics.notify(phase, 0);
report({ outcome }, buffers);
