import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join, normalize } from 'node:path';

const CONTENT_TYPES = {
  '.css': 'text/css',
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.json': 'application/json',
  '.mjs': 'text/javascript',
  '.png': 'image/png',
  '.svg': 'image/svg+xml',
  '.wasm': 'application/wasm',
};

export const ISOLATION = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

/**
 * Serves `root` on loopback, with an empty page at /blank. Resolves to `{ url, requests, close }`, where `url` ends
 * in a slash and `requests` lists the paths asked for.
 *
 * `isolated` makes pages cross-origin isolated, `headers` go on every response, and `intercept(path, response)`
 * returns true where it answers a request itself.
 */
export async function serve(root, { isolated = false, headers = {}, intercept } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const path = normalize(decodeURIComponent(request.url.split('?')[0]));
    requests.push(path);
    response.setHeaders(
      new Map(Object.entries({ 'Cache-Control': 'no-store', ...(isolated && ISOLATION), ...headers })),
    );
    if (await intercept?.(path, response)) return;
    if (path === '/blank') return response.setHeader('Content-Type', 'text/html').end('<!doctype html>');
    const file = join(root, path, path.endsWith('/') ? 'index.html' : '');
    try {
      const body = await readFile(file);
      response.setHeader('Content-Type', CONTENT_TYPES[extname(file)] ?? 'application/octet-stream').end(body);
    } catch {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    requests,
    close: () => new Promise((done) => server.close(done).closeAllConnections()),
  };
}
