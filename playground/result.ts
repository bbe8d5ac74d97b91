// Shows a finished conversion, and hands it over as a zip.

import { type AsyncZippable, strToU8, zip } from 'fflate';
import type { Conversion } from 'netkiln';
import { messageOf } from '../runtime-js/src/errors.ts';
import { button, code, create, element, showProblem, table } from './dom.ts';
import { usageLines } from './usage.ts';
import { verification } from './verification.ts';
import { bytesText, counted } from './words.ts';

/** The address lasts until the result is out of date. */
function addressOf(content: BlobPart, type: string, outdated: AbortSignal): string {
  const url = URL.createObjectURL(new Blob([content], { type }));
  outdated.addEventListener('abort', () => URL.revokeObjectURL(url));
  return url;
}

function zipped({ files }: Conversion, folder: string, lines: string): Promise<Uint8Array<ArrayBuffer>> {
  const entries: AsyncZippable = { [`${folder}-example.mjs`]: strToU8(lines) };
  for (const [name, bytes] of Object.entries(files)) {
    // Weights hardly compress, and trying takes long.
    entries[`${folder}/${name}`] = [bytes, { level: name.endsWith('weights.bin') ? 0 : 6 }];
  }
  return new Promise((done, fail) =>
    zip(entries, (error, bytes) => (error ? fail(error) : done(bytes as Uint8Array<ArrayBuffer>))),
  );
}

function downloadButton(conversion: Conversion, folder: string, lines: string, outdated: AbortSignal): HTMLElement {
  const label = `Download ${folder}.zip`;
  let href: string | undefined;
  const save = async () => {
    if (created.textContent !== label) return;
    created.textContent = 'Packing…';
    try {
      href ??= addressOf(await zipped(conversion, folder, lines), 'application/zip', outdated);
      if (!outdated.aborted) create('a', { href, download: `${folder}.zip` }).click();
    } catch (error) {
      showProblem(element('problem'), 'The zip could not be made', messageOf(error));
    }
    created.textContent = label;
  };
  const created = button(label, save, 'primary');
  return created;
}

function listing(id: string, title: string, text: string): HTMLElement {
  // Lines break only between words, and not at a flag's dashes.
  const words = text.split(/(\s+)/).map((part, k) => (k % 2 || !part ? part : create('span', {}, part)));
  const pre = create('pre', { id }, ...words);
  const outcome = create('span', { className: 'hint', role: 'status' });
  const copy = button('Copy', async () => {
    try {
      await navigator.clipboard.writeText(text);
      outcome.textContent = 'Copied';
    } catch {
      getSelection()?.selectAllChildren(pre);
      outcome.textContent = 'Selected, for you to copy';
    }
  });
  copy.ariaLabel = `Copy: ${title}`;
  return create('div', { className: 'listing' }, create('div', {}, create('h3', {}, title), outcome, copy), pre);
}

function fileList(sizes: Record<string, number>): HTMLElement {
  const rows = Object.entries(sizes).map(([name, size]) => [code(name), bytesText(size)]);
  const total = Object.values(sizes).reduce((sum, size) => sum + size);
  const summary = create('summary', {}, `${counted(rows.length, 'file')}, ${bytesText(total)} in all`);
  const caption = 'A page downloads only index.js and the files of the back end that it uses';
  return create('details', { id: 'file-list' }, summary, table(caption, ['File', 'Size'], rows));
}

export function present(conversion: Conversion, folder: string, command: string, outdated: AbortSignal): HTMLElement[] {
  const { files, summary } = conversion;
  const lines = usageLines(folder, summary);
  const href = addressOf(files['report.html'], 'text/html', outdated);
  const report = create('a', { className: 'button', href, target: '_blank' }, 'Open the report');
  const actions = create('p', { className: 'buttons' }, downloadButton(conversion, folder, lines, outdated), report);
  const warnings = (summary.warnings ?? []).map((warning) =>
    create('p', { className: 'message' }, `Warning: ${warning}`),
  );
  return [
    create('div', {}, ...warnings, ...verification(summary), actions, fileList(summary.files)),
    create('div', {}, listing('usage', 'Use it', lines), listing('command', 'The same in a shell', command)),
  ];
}
