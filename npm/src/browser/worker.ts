// The converter's worker in a browser.

import type { Progress } from '../../types/index.d.ts';
import { compileModule, loadClang } from '../clang.ts';
import { type CompileJob, type Files, messageOf, type Request, runCommand } from '../core.ts';
import { type Disk, withGivenFiles } from '../disk.ts';
import type { Report } from './index.ts';
import { runHere } from './verify.ts';

const NO_DISK = 'a browser has no disk';
const noDisk: Disk = {
  isWindows: false,
  temporaryFolder: '/',
  hostName: '',
  processId: 0,
  isRunning: () => false,
  pause() {},
  status: () => ({ kind: 'missing', reason: NO_DISK }),
  list: () => [],
  read: () => NO_DISK,
  write: () => NO_DISK,
  makeFolder: () => NO_DISK,
  rename: () => NO_DISK,
  removeIfEmpty() {},
  makeScratch: (folder) => ({ folder, failure: NO_DISK }),
  removeScratch() {},
  ignoreInterruptions: () => true,
};

const report = (message: Report, transfer: ArrayBuffer[] = []): void => postMessage(message, { transfer });
const progress = (now: Progress): void => report({ progress: now });

async function download(url: URL): Promise<Response> {
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return response;
  } catch (error) {
    throw new Error(`cannot download ${url}: ${messageOf(error)}`);
  }
}

async function compile({ sources, usesEigen, modules }: CompileJob): Promise<Files> {
  await loadClang(progress).catch((error) => {
    throw new Error(`cannot load the compiler: ${messageOf(error)}`);
  });
  const eigen = usesEigen ? await (await download(new URL('./eigen.json', import.meta.url))).json() : undefined;
  const files: Files = new Map();
  for (const module of modules) {
    progress({ activity: `wasm: compiling module ${files.size + 1} of ${modules.length}` });
    files.set(module.file, await compileModule(sources, module, eigen));
  }
  return files;
}

async function work(request: Request): Promise<void> {
  progress({ activity: 'Loading the converter' });
  const bytes = await (await download(new URL('./converter.wasm', import.meta.url))).arrayBuffer();
  const module = await WebAssembly.compile(bytes);
  const disk = withGivenFiles(noDisk, request.given);
  const [outcome, buffers] = await runCommand(request, { module, disk, progress, compile, run: runHere });
  report({ outcome }, buffers);
}

self.onmessage = ({ data }: MessageEvent<Request>) =>
  work(data).catch((error) => report({ failure: messageOf(error) }));
