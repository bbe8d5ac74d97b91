// A Next.js application, built by its default bundler and served by its own server.

import { spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { outputOf } from '../support/convert.js';
import { write } from '../support/files.js';
import { ISOLATION } from '../support/server.js';
import { assertLoadsAt, createSite, FULL, tool } from './site.js';

after(closeBrowser);

const headers = Object.entries(ISOLATION).map(([key, value]) => ({ key, value }));
const APP = {
  'next.config.js': `export default { headers: async () => [{ source: '/:path*', headers: ${JSON.stringify(headers)} }] };`,
  'app/layout.js': `export default ({ children }) => <html lang="en"><body>{children}</body></html>;`,
  'app/page.js': `'use client';
    import { useEffect } from 'react';
    import { load } from '../model/index.js';
    import { exercise } from '../sample.js';

    export default function Page() {
      useEffect(() => {
        const loads = JSON.parse(new URLSearchParams(location.search).get('loads'));
        globalThis.result = Promise.all(loads.map((options) => exercise(load(options))));
      }, []);
      return <p>A model runs here.</p>;
    }`,
};

test(`Next.js, with ${FULL.name}`, async (t) => {
  // Turbopack reads nothing outside the project's root, so the application lies below the folder that has the packages.
  const below = join(import.meta.dirname, 'build');
  mkdirSync(below, { recursive: true });
  const cwd = mkdtempSync(join(below, 'next-'));
  t.after(() => rmSync(cwd, { recursive: true }));
  cpSync(await createSite(FULL.flags), cwd, { recursive: true });
  write(cwd, APP);

  const options = { cwd, env: { ...process.env, NEXT_TELEMETRY_DISABLED: '1', NO_COLOR: '1' } };
  await outputOf(tool('next'), ['build'], options);
  const server = spawn(tool('next'), ['start', '--hostname', '127.0.0.1', '--port', '0'], options);
  const ended = once(server, 'exit');
  try {
    let printed = '';
    for await (const [text] of on(server.stdout, 'data', { close: ['end'] })) {
      printed += text;
      if (printed.includes('Ready')) break;
    }
    await assertLoadsAt(`${printed.match(/http:\/\/127\.0\.0\.1:\d+/)[0]}/`, FULL.loads);
  } finally {
    server.kill('SIGKILL');
    await ended;
  }
});
