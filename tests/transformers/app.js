// One application of Transformers.js, bundled with netkiln's alias and without.

import { cpSync, globSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { createProject } from '../plugin/project.js';
import { openPage } from '../support/browser.js';
import { convert, ROOT } from '../support/convert.js';
import { write } from '../support/files.js';
import { serve } from '../support/server.js';

const MODULES = join(ROOT, 'examples/node_modules');

/** The hub is the test's own server. */
const MAIN = `import * as library from '@huggingface/transformers';
library.env.remoteHost = location.origin;
library.env.remotePathTemplate = 'hub/{model}';
library.env.backends.onnx.wasm.wasmPaths = '/node_modules/onnxruntime-web/dist/';
globalThis.library = library;`;

/** The packages are copies, so that they find each other as they do when installed. */
export function createApp() {
  const root = createProject({ 'main.js': MAIN }, { linksNetkiln: false });
  for (const name of ['dist/onnxruntime.js', 'package.json'])
    cpSync(join(ROOT, name), join(root, 'node_modules/netkiln', name));
  for (const name of ['transformers/package.json', 'transformers/dist/transformers.web.js', 'jinja', 'tokenizers']) {
    cpSync(join(MODULES, '@huggingface', name), join(root, 'node_modules/@huggingface', name), { recursive: true });
  }
  for (const name of ['onnxruntime-web', 'onnxruntime-common'])
    symlinkSync(join(MODULES, name), join(root, 'node_modules', name));
  return root;
}

/** `files` are the ONNX files by their names in the hub, each with its path and its flags. */
export async function addModel(root, id, settings, files) {
  const link = (target, path) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    symlinkSync(target, join(root, path));
  };
  for (const name of globSync('*.json', { cwd: settings })) link(join(settings, name), `hub/${id}/${name}`);
  for (const [name, [file, ...flags]] of Object.entries(files)) {
    for (const suffix of ['', '.data']) link(file + suffix, `hub/${id}/onnx/${name}.onnx${suffix}`);
    link(await convert(file, flags), `models/${id}/onnx/${name}`);
  }
}

/** Resolves to `{ page, server, script }`. In the page, `library` is Transformers.js. */
export async function openApp(t, root, engine) {
  const alias = engine === 'netkiln' ? { 'onnxruntime-web/webgpu': 'netkiln/onnxruntime' } : {};
  const options = { absWorkingDir: root, entryPoints: ['main.js'], bundle: true, format: 'esm', write: false, alias };
  const script = (await build(options)).outputFiles[0].text;
  writeFileSync(join(root, `${engine}.js`), script);
  write(root, { [`${engine}.html`]: `<!doctype html><script type="module" src="${engine}.js"></script>` });
  const server = await serve(root);
  const page = await openPage(`${server.url}${engine}.html`);
  t.after(() => Promise.all([page.close(), server.close()]));
  return { page, server, script };
}

/** Resolves to what `work` gives through netkiln, and through ONNX Runtime. */
export async function throughBoth(t, root, work, argument) {
  const results = [];
  for (const engine of ['netkiln', 'onnxruntime']) {
    const { page, server } = await openApp(t, root, engine);
    results.push(await page.evaluate(work, argument));
    const downloads = server.requests.filter((path) => /\.onnx|ort-wasm/.test(path));
    if (engine === 'netkiln' && downloads.length > 0) throw new Error(`the page fetched ${downloads}`);
    await page.goto('about:blank');
  }
  return results;
}
