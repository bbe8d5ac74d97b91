import assert from 'node:assert/strict';
import { join } from 'node:path';
import { convert, ROOT, runProgram } from '../support/convert.js';
import { importFolder } from './hosts.js';
import { sampleGraph } from './sample.js';

const folders = new Map();

/** The sample network, converted once for each set of flags. */
export function sampleFolder(flags = [], variant = 0) {
  const key = `${flags} ${variant}`;
  if (!folders.has(key)) folders.set(key, convert(sampleGraph(variant), flags));
  return folders.get(key);
}

export const loadGraph = async (graph, flags) => (await importFolder(await convert(graph, flags))).load();

/** Compiles the project's usage.mts as strictly as a user might. */
export async function assertTypeChecks(project) {
  const flags = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', 'usage.mts'];
  const result = await runProgram(join(ROOT, 'node_modules/.bin/tsc'), flags, { cwd: project });
  assert.deepEqual(result, { status: 0, stdout: '', stderr: '' });
}
