import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { scratchFolder } from '../support/convert.js';
import { resultOf } from '../support/page-result.js';
import { serve } from '../support/server.js';
import { assertLoads, createSite, FULL, ranOn } from './site.js';

after(closeBrowser);

test('a plain module script, under a strict content security policy', async () => {
  await assertLoads(await createSite(FULL.flags), FULL.loads);
});

test('a module worker, with threads', async () => {
  assert.deepEqual(await resultOf(await createSite(FULL.flags, 'worker-page.js')), ranOn(2));
});

test('a service worker, which can start no threads and says so', async () => {
  const { notes, ...result } = await resultOf(await createSite(FULL.flags, 'service-worker-page.js'));
  assert.deepEqual(result, { backend: 'wasm', threads: 1 });
  assert.match(notes.join(), /^(NOT_ISOLATED|WORKER_FAILED)$/);
});

test('an AudioWorklet', async () => {
  const result = await resultOf(await createSite(FULL.flags, 'worklet-page.js'), { isolated: false });
  assert.deepEqual(result, { loaded: 'wasm', counts: [2, 3, 4, 5, 6] });
});

test('Firefox', async (t) => {
  const report = Promise.withResolvers();
  const intercept = async (path, response) => {
    if (path !== '/report') return false;
    report.resolve(await json(response.req));
    return response.end();
  };
  const server = await serve(await createSite(FULL.flags, 'firefox.js'), { isolated: true, intercept });
  t.after(server.close);

  // Whatever Firefox would fetch for itself goes to the test's server, and no further.
  const { hostname, port } = new URL(server.url);
  const preferences = {
    'network.proxy.type': 1,
    'network.proxy.failover_direct': false,
    'network.proxy.allow_bypass': false,
  };
  for (const kind of ['http', 'ssl']) {
    Object.assign(preferences, { [`network.proxy.${kind}`]: hostname, [`network.proxy.${kind}_port`]: Number(port) });
  }
  const profile = scratchFolder();
  const lines = Object.entries(preferences).map(([key, value]) => `user_pref("${key}", ${JSON.stringify(value)});\n`);
  writeFileSync(join(profile, 'user.js'), lines.join(''));

  const args = ['--headless', '--no-remote', '--profile', profile, server.url];
  const firefox = spawn(process.env.NETKILN_FIREFOX, args, { stdio: 'ignore', env: { ...process.env, HOME: profile } });
  const ended = once(firefox, 'exit');
  t.after(() => firefox.kill() && ended);
  assert.deepEqual(await Promise.race([report.promise, ended]), [ranOn(1), ranOn(1), ranOn(2)]);
});
