import assert from 'node:assert/strict';
import { join } from 'node:path';
import { ROOT, runProgram } from './convert.js';

/** Compiles the project's usage.mts as strictly as a user might. */
export async function assertTypeChecks(project) {
  const flags = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', 'usage.mts'];
  const result = await runProgram(join(ROOT, 'node_modules/.bin/tsc'), flags, { cwd: project });
  assert.deepEqual(result, { status: 0, stdout: '', stderr: '' });
}
