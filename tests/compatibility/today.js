// All that the frozen programs take from today's repository.

import { join } from 'node:path';
import { ROOT, runProgram } from '../support/convert.js';

export { convertModel, runProgram, scratchFolder } from '../support/convert.js';

export const tsc = (args, options) => runProgram(join(ROOT, 'node_modules/.bin/tsc'), args, options);
