// Does the task.json beside it, here or in a headless browser. On failure it prints why and exits with 1.

import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { findBrowser } from './browser.ts';
import { runTask, type Task } from './run.ts';

const pathOf = (file: string): string => join(import.meta.dirname, file);

// Software rendering works on every machine, and gives the same verdict on all.
const BROWSER_FLAGS = [
  '--headless',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-quic',
  '--disable-sync',
  '--disable-gpu-watchdog',
  '--no-proxy-server',
  '--use-angle=swiftshader',
  '--enable-unsafe-swiftshader',
  '--enable-unsafe-webgpu',
  '--use-webgpu-adapter=swiftshader',
  `--user-data-dir=${pathOf('profile')}`,
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];
const SECONDS_TO_START = 120;

// The request for `alive` is never answered. It ends when the page does, which shows a crash.
const PAGE = `<!doctype html><script type="module">
  fetch('alive');
  const read = async (file) => (await fetch(file)).arrayBuffer();
  const write = (file, body) => fetch(file, { method: 'PUT', body });
  try {
    const { runTask } = await import('./verify-run.mjs');
    const { load } = await import('./model/index.js');
    await runTask(await (await fetch('task.json')).json(), load, read, write);
    write('done', '');
  } catch (error) {
    write('failed', error.message);
  }
</script>`;

async function runInBrowser(program: string): Promise<void> {
  const root = `/${randomUUID()}/`; // Keeps the model from the machine's other users.
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const browser = spawn(program, [...BROWSER_FLAGS, `http://127.0.0.1:${port}${root}`], {
    stdio: ['ignore', 'ignore', 'pipe'],
    // Chromium makes a socket in TMPDIR, and gives up if its path is over 107 bytes long.
    cwd: import.meta.dirname,
    env: { ...process.env, TMPDIR: '.' },
  });
  let log = '';
  browser.stderr.on('data', (text) => {
    log = (log + text).slice(-1000);
  });
  const ended = once(browser, 'close');

  const finished = new Promise((done, fail) => {
    const late = setTimeout(() => fail(new Error(`${program} didn't open the page\n${log}`)), SECONDS_TO_START * 1000);
    ended.then(() => fail(new Error(`${program} ended early\n${log}`)), fail);
    server.on('request', async (request, response) => {
      const path = posix.normalize(request.url?.split('?')[0].replaceAll('\\', '/') ?? '');
      if (!path.startsWith(root)) return response.writeHead(404).end();
      const file = path.slice(root.length);
      clearTimeout(late);
      try {
        if (file === '') return response.setHeader('Content-Type', 'text/html').end(PAGE);
        if (file === 'alive') return response.on('close', () => fail(new Error('the page crashed')));
        if (file === 'done') return done(undefined);
        if (file === 'failed') throw new Error(String(await buffer(request)));
        if (request.method === 'PUT') return response.end(await writeFile(pathOf(file), request));
        if (/\.m?js$/.test(file)) response.setHeader('Content-Type', 'text/javascript');
        return response.end(await readFile(pathOf(file)));
      } catch (error) {
        return fail(error);
      }
    });
  });
  try {
    await finished;
  } finally {
    browser.kill();
    // If the program is a script, the browser that it started may hold on to the pipe.
    browser.stderr.destroy();
    await ended;
  }
}

try {
  const task: Task = JSON.parse(await readFile(pathOf('task.json'), 'utf8'));
  if (task.browser) {
    await runInBrowser(findBrowser());
  } else {
    const read = async (file: string) => new Uint8Array(await readFile(pathOf(file))).buffer;
    const { load } = await import(new URL('./model/index.js', import.meta.url).href);
    await runTask(task, load, read, (file, content) => writeFile(pathOf(file), content));
  }
  process.exit(0);
} catch (error) {
  process.stderr.write(error instanceof Error ? error.message : String(error));
  process.exit(1);
}
