// Preloaded into the package, this makes a moment last. When the function PAUSE_IN first handles index.js, it writes the
// file PAUSED and waits: a second if it moves files, which must finish, and otherwise until its thread is ended.

const fs = require('node:fs');

const { PAUSE_IN, PAUSED } = process.env;
const original = fs[PAUSE_IN];
fs[PAUSE_IN] = (path, ...rest) => {
  original(path, ...rest);
  if (!path.endsWith('index.js') || fs.existsSync(PAUSED)) return;
  fs.writeFileSync(PAUSED, '');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSE_IN === 'renameSync' ? 1000 : Infinity);
};
require('node:module').syncBuiltinESMExports();
