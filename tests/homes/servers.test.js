import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { runProgram } from '../support/convert.js';
import { createSite, FULL, ranOn, tool } from './site.js';

const site = await createSite(FULL.flags);

const COMMANDS = {
  'Node 20': [process.env.NETKILN_NODE_20],
  'current Node': [process.execPath],
  Bun: [tool('bun'), '--no-install'],
  Deno: [tool('deno'), 'run', '--allow-read'],
};

for (const [name, [program, ...args]] of Object.entries(COMMANDS)) {
  test(`${name}, on one thread and on two`, async () => {
    const env = { ...process.env, DENO_NO_UPDATE_CHECK: '1', DENO_DIR: join(site, 'deno'), DO_NOT_TRACK: '1' };
    const result = await runProgram(program, [...args, join(site, 'script.js')], { env, timeout: 60_000 });
    assert.deepEqual(result, { status: 0, stdout: `${JSON.stringify([ranOn(1), ranOn(2)])}\n`, stderr: '' });
  });
}

test('workerd', async (t) => {
  const kinds = { js: 'esModule', wasm: 'wasm', bin: 'data' };
  const files = ['workerd.js', 'index.js', 'simd.wasm', 'relaxed.wasm', 'weights.bin'].map((name) => `model/${name}`);
  const modules = ['edge.js', 'sample.js', ...files].map(
    (name) => `(name = "${name}", ${kinds[name.split('.').pop()]} = embed "${name}")`,
  );
  writeFileSync(
    join(site, 'config.capnp'),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [(name = "main", worker = (compatibilityDate = "2025-01-01", modules = [${modules}]))],
      sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
    );`,
  );
  const stdio = ['ignore', 'inherit', 'inherit', 'pipe'];
  const workerd = spawn(tool('workerd'), ['serve', 'config.capnp', '--control-fd=3'], { cwd: site, stdio });
  const ended = once(workerd, 'exit');
  t.after(() => workerd.kill('SIGKILL') && ended);
  const [listening] = await Promise.race([once(workerd.stdio[3], 'data'), ended]);
  const response = await fetch(`http://127.0.0.1:${JSON.parse(listening).port}/`);
  assert.deepEqual(await response.json(), new Array(4).fill(ranOn(1)));
});
