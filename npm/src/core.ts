// Drives the converter, which is the C++ of converter/ compiled to WebAssembly. npm/host.cpp is the other side.

import createConverter from '#converter';
import type { Progress } from '../types/index.d.ts';
import { USE_NATIVE_BUILD } from './advice.ts';
import type { Disk } from './disk.ts';

/** Contents by relative path. Those of a job lie in the converter's memory, and last until the job is answered. */
export type Files = Map<string, Uint8Array<ArrayBuffer>>;

interface Job {
  /** How the name of a temporary folder must start: see converter/scratch.hpp. */
  scratchPrefix: string;
}

/** See backends/common/compile_job.hpp. */
export interface CompileJob extends Job {
  sources: Files;
  usesEigen: boolean;
  modules: { file: string; compile: string[]; link: string[] }[];
}

/** See converter/job.hpp. */
export interface RunJob extends Job {
  folder: Files;
  inputs: Files;
}

export interface Request {
  /** As convert-model takes them. */
  arguments: string[];
  /** The command line always writes a folder, and has no use for the files. */
  isCommandLine: boolean;
  /** Files that were given as bytes, by the paths that the arguments have for them. */
  given: Map<string, Uint8Array | Blob>;
}

export interface Outcome {
  status: number;
  output: Uint8Array;
  errors: Uint8Array;
  summary: Uint8Array;
  files: Files;
}

export interface Host {
  module: WebAssembly.Module;
  disk: Disk;
  progress(progress: Progress): void;
  compile(job: CompileJob): Promise<Files>;
  run(job: RunJob): Promise<Files>;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The outcome of a converter that was stopped by the JavaScript engine, and so could say nothing itself. */
export function crashed(error: unknown): Outcome {
  const cause = /stack|recursion|memory|allocat/i.test(messageOf(error))
    ? `this model is too large for the npm package's converter (${messageOf(error)}). ${USE_NATIVE_BUILD}`
    : `internal error, which is a bug in netkiln: ${messageOf(error)}`;
  const [output, errors, summary] = ['', `convert-model: ${cause}\n`, ''].map((text) => new TextEncoder().encode(text));
  return { status: 1, output, errors, summary, files: new Map() };
}

async function drive(request: Request, host: Host): Promise<Outcome> {
  const { Command } = await createConverter({
    instantiateWasm: (imports, receive) => receive(new WebAssembly.Instance(host.module, imports)),
  });
  const show = (activity: string): void => host.progress({ activity });
  const command = new Command(request.arguments, host.disk, show, request.isCommandLine);
  for (let job = command.start(); job; ) {
    const answer = await ('modules' in job ? host.compile(job) : host.run(job)).catch(messageOf);
    job = typeof answer === 'string' ? command.resume([], answer) : command.resume([...answer], '');
  }
  const { status, output, errors, summary, files } = command.outcome();
  if (request.isCommandLine) files.clear();
  for (const [name, bytes] of files) files.set(name, bytes.slice());
  return { status, output: output.slice(), errors: errors.slice(), summary: summary.slice(), files };
}

/** Resolves to the outcome, and to the buffers in it that a worker can hand over without a copy. */
export async function runCommand(request: Request, host: Host): Promise<[Outcome, ArrayBuffer[]]> {
  const outcome = await drive(request, host).catch(crashed);
  return [outcome, Array.from(outcome.files.values(), (bytes) => bytes.buffer)];
}
