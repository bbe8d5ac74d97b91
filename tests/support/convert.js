// The real command line, run in scratch folders that go when the process ends.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, constants, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { valuesOf } from './tensors.js';

export const ROOT = resolve(import.meta.dirname, '../..');
export const BIN = resolve(ROOT, process.env.NETKILN_BIN ?? 'build/bin');
export const NATIVE_CONVERTER = join(BIN, 'convert-model');
/** The program under test. scripts/with-package makes it the npm package's. */
export const CONVERT_MODEL = process.env.NETKILN_CONVERTER ?? NATIVE_CONVERTER;

/** Holds every scratch folder of this process. */
const SCRATCH = mkdtempSync(join(tmpdir(), 'netkiln-test-'));
process.on('exit', () => rmSync(SCRATCH, { recursive: true, force: true }));
export const scratchFolder = () => mkdtempSync(join(SCRATCH, 'f'));

/** Resolves to `{ status, stdout, stderr }`, also on failure. The status after a signal is 128 plus its number. */
export function runProgram(program, args, options = {}) {
  return new Promise((done, fail) => {
    execFile(program, args, { maxBuffer: 2 ** 28, ...options }, (error, stdout, stderr) => {
      if (typeof error?.code === 'string') return fail(error);
      done({ status: error ? (error.code ?? 128 + constants.signals[error.signal]) : 0, stdout, stderr });
    });
  });
}

/** Resolves to the output of a program that must succeed. */
export async function outputOf(program, args, options) {
  const { status, stdout, stderr } = await runProgram(program, args, options);
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

/** Awaits `work(item)` for every item, as many at a time as there are cores. */
export async function forEachInParallel(items, work) {
  const queue = items.values();
  const worker = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: availableParallelism() }, worker));
}

export const convertModel = (args, options) => runProgram(CONVERT_MODEL, args, options);

/** The options that run a program with these environment variables added. */
export const withSettings = (settings) => ({ env: { ...process.env, ...settings } });

/** Resolves to the JSON summary of a run that must succeed. */
export async function summaryOf(args, options) {
  const { status, stdout, stderr } = await convertModel([...args, '--json'], options);
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
  return JSON.parse(stdout);
}

/** Lets a graph hold tensors as tensors.js makes them. */
function asJson(_key, value) {
  if (ArrayBuffer.isView(value?.data)) {
    const data = Array.from(valuesOf(value));
    return { ...value, data: value.type === 'bool' ? data.map(Boolean) : data };
  }
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (Object.is(value, -0)) return JSON.rawJSON('-0.0');
  return typeof value === 'number' && !Number.isFinite(value) ? String(value) : value;
}

/** The text of a JSON graph, by default of opset 21. */
export const graphText = (graph) => JSON.stringify({ format: 1, opset: 21, ...graph }, asJson);

/** All in one folder, so that a merged graph finds the .npy files of its parts beside itself. */
export const newGraphPath = () => `${scratchFolder()}.json`;

/** Writes a JSON graph, and returns its path. */
export function writeGraph(graph, path = newGraphPath()) {
  writeFileSync(path, graphText(graph));
  return path;
}

/** Converts a model, given by path or as a graph, and resolves to the folder. A rejection has `status`. */
export async function convert(model, flags = [], folder = join(scratchFolder(), 'out'), env = {}) {
  const path = typeof model === 'string' ? model : writeGraph(model);
  const { status, stderr } = await convertModel([path, '-o', folder, '--quiet', ...flags], {
    env: { ...process.env, ...env },
  });
  if (status !== 0) throw Object.assign(new Error(stderr.trim() || `exit status ${status}`), { status });
  return folder;
}
