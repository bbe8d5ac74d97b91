// A process that builds one module of the job.json in its folder: the one that its argument names.

import { readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { compileModule, loadClang } from '../clang.ts';
import type { CompileJob } from '../core.ts';

type StoredJob = Omit<CompileJob, 'sources'> & { sources: string[] };

const readJson = (path: string | URL) => JSON.parse(readFileSync(path, 'utf8'));

// clang runs too briefly for V8's optimiser to pay for itself, and most of it never runs at all. On the command line,
// a flag that a later V8 has dropped would be an error.
setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering --wasm-lazy-validation');

try {
  const job: StoredJob = readJson('job.json');
  const sources = job.sources.map((name): [string, Uint8Array] => [name, readFileSync(name)]);
  const eigen = job.usesEigen ? readJson(new URL('./eigen.json', import.meta.url)) : undefined;
  await loadClang();
  for (const module of job.modules.filter(({ file }) => file === process.argv[2])) {
    writeFileSync(module.file, await compileModule(sources, module, eigen));
  }
  process.exit(0);
} catch (error) {
  process.stderr.write((error as Error).message);
  process.exit(1);
}
