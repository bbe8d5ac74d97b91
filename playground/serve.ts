// serve.ts FOLDER [PORT]: serves the built site on loopback, with no special headers, as a plain static host would.

import { context } from 'esbuild';

const [servedir, port] = process.argv.slice(2);
const server = await (await context({})).serve({ servedir, host: '127.0.0.1', port: port ? Number(port) : undefined });
console.log(`Open http://127.0.0.1:${server.port}/ (Ctrl+C stops the server)`);
