// build.ts FOLDER: writes the site, from playground/ and from what `make dist` has built.

import { cpSync, globSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { build } from 'esbuild';

const [site] = process.argv.slice(2);

/** Patterns of what is served as it is, by its folder in the site. The worker finds its files beside itself. */
const COPIED = {
  '.': [
    'playground/{index.html,icon.svg}',
    'dist/{converter.wasm,eigen.json}',
    'node_modules/@yowasp/clang/gen/*.{wasm,tar}',
  ],
  samples: ['examples/digits/digits.onnx', 'examples/brackets/brackets.json'],
  licenses: ['licenses/*'],
};

rmSync(site, { recursive: true, force: true });
await build({
  entryPoints: ['playground/page.ts', 'playground/page.css', 'dist/browser-worker.js'],
  entryNames: '[name]',
  alias: { netkiln: resolve('dist/browser.js') },
  external: ['node:*'], // The compiler imports these only in Node.
  outdir: site,
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  logLevel: 'warning',
});
for (const [folder, patterns] of Object.entries(COPIED)) {
  for (const file of globSync(patterns)) cpSync(file, join(site, folder, basename(file)), { recursive: true });
}

const licenses = join(site, 'licenses');
cpSync('LICENSE', join(licenses, 'netkiln.txt'));

// A static host lists no folder, so the licences get a page.
const asHtml = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const links = readdirSync(licenses).map((name) => `<li><a href="${name}">${name}</a></li>`);
const page = readFileSync('playground/licenses.html', 'utf8')
  .replace('<!-- files -->', () => links.join(''))
  .replace('<!-- readme -->', () => asHtml(readFileSync('licenses/README.md', 'utf8')));
writeFileSync(join(licenses, 'index.html'), page);
