// The environment variables of the native program. One that is obeyed makes it fail when it names nothing.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { convertModel, scratchFolder } from '../today.js';
import { DENSE } from './common.js';

const FLAGS_THAT_NEED = {
  NETKILN_EMXX: [],
  NETKILN_EIGEN: ['--kernels', 'eigen'],
  NETKILN_NODE: ['--verify'],
  TMPDIR: [],
};

for (const [setting, flags] of Object.entries(FLAGS_THAT_NEED)) {
  test(`${setting} is obeyed`, async () => {
    const cwd = scratchFolder();
    const env = { ...process.env, [setting]: join(cwd, 'nowhere') };
    const { status, stderr } = await convertModel([DENSE, ...flags], { cwd, env });
    assert.equal(status, 1);
    assert.match(stderr, new RegExp(`${setting}|nowhere`));
  });
}
