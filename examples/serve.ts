// Serves one example's page on loopback, with its TypeScript compiled on request: node examples/serve.ts digits [PORT]

import { join } from 'node:path';
import { context } from 'esbuild';

const [example, port] = process.argv.slice(2);
const folder = join(import.meta.dirname, example);
const compiler = await context({
  absWorkingDir: folder,
  entryPoints: ['page.ts', 'page.css'],
  external: ['./model/*'],
  // An application would name netkiln/onnxruntime here.
  alias: { 'onnxruntime-web/webgpu': join(import.meta.dirname, '../npm/src/onnxruntime/index.ts') },
  nodePaths: [join(import.meta.dirname, 'node_modules')],
  bundle: true,
  format: 'esm',
  outdir: '.',
  write: false,
});
const server = await compiler.serve({ servedir: folder, host: '127.0.0.1', port: port ? Number(port) : undefined });
console.log(`Open http://127.0.0.1:${server.port}/ (Ctrl+C stops the server)`);
