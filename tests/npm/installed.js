// The package as scripts/with-package has installed it, and the native program to compare it with.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { CONVERT_MODEL, NATIVE_CONVERTER, runProgram, scratchFolder } from '../support/convert.js';
import { snapshot } from '../support/files.js';

assert.ok(process.env.NETKILN_PACKAGE, 'run this through scripts/with-package, as `make test-npm` does');

export const BARE = join(process.env.NETKILN_PACKAGE, 'bare');
export const PROJECT = join(process.env.NETKILN_PACKAGE, 'project');
export const INSTALLED = join(PROJECT, 'node_modules/netkiln');

/** Runs both programs, each in an empty folder. Both must say and write the same. Resolves to the package's outcome. */
export async function assertSameAsNative(args) {
  const [native, ours] = await Promise.all(
    [NATIVE_CONVERTER, CONVERT_MODEL].map(async (program) => {
      const cwd = scratchFolder();
      return { ...(await runProgram(program, args, { cwd })), files: snapshot(cwd) };
    }),
  );
  const names = Object.keys({ ...native.files, ...ours.files });
  const different = names.filter((name) => native.files[name] !== ours.files[name]);
  assert.deepEqual({ ...ours, files: different }, { ...native, files: [] });
  return ours;
}
