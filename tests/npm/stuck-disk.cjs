// Preloaded into the package, this fails each move of a file whose path matches STUCK.

const fs = require('node:fs');

const { renameSync } = fs;
fs.renameSync = (from, to) => {
  if (new RegExp(process.env.STUCK).test(from)) throw new Error('it is stuck');
  renameSync(from, to);
};
require('node:module').syncBuiltinESMExports();
