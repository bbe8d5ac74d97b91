// pack.ts FOLDER: packs what `make dist` has built into FOLDER/netkiln-VERSION.tgz.

import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

// The checkout's package.json builds the package when it is installed from git. The packed one runs nothing.
const {
  private: _private,
  scripts: _scripts,
  devDependencies: _tools,
  ...manifest
} = JSON.parse(readFileSync('package.json', 'utf8'));

const stage = mkdtempSync(join(tmpdir(), 'netkiln-package-'));
try {
  for (const name of [...manifest.files, 'README.md', 'LICENSE']) cpSync(name, join(stage, name), { recursive: true });
  writeFileSync(join(stage, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  const destination = resolve(process.argv[2]);
  execFileSync('npm', ['pack', '--loglevel=error', '--pack-destination', destination], {
    cwd: stage,
    stdio: 'inherit',
  });
} finally {
  rmSync(stage, { recursive: true });
}
