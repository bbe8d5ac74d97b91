import assert from 'node:assert/strict';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { ROOT } from '../support/convert.js';

const proseOf = (path) => readFileSync(path, 'utf8').replaceAll(/^```.*?^```/gms, '');

/** As GitHub makes them from headings. */
const anchorsOf = (path) =>
  Array.from(proseOf(path).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link of the manual leads to a file, and to a heading in it', () => {
  const pages = globSync(['*.md', 'docs/**/*.md', '{examples,tests/*}/README.md'], { cwd: ROOT }).map((page) =>
    join(ROOT, page),
  );
  assert.ok(pages.length > 30);
  const broken = pages.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page}: ${link}`;
    }),
  );
  assert.deepEqual(broken, []);
});
