// node tests/scale/refusals.js [PATTERN]
//
// What it costs to refuse each model that is over a limit. That may take 2 s of processor time and 500 MB.

import { join } from 'node:path';
import { CONVERT_MODEL, runProgram, scratchFolder } from '../support/convert.js';
import { OVERSIZED } from './oversized.js';

const MOST_SECONDS = 2;
const MOST_MEGABYTES = 500;

// Node can't ask for a child's peak memory, but the toolchain's Python can. The limits stop a run that is far off.
const MEASURE = `
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
status = subprocess.call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)`;

for (const [name, [write, message]] of Object.entries(OVERSIZED)) {
  if (!new RegExp(process.argv[2] ?? '').test(name)) continue;
  const command = [CONVERT_MODEL, write(), '-o', join(scratchFolder(), 'out'), '--quiet'];
  const { stdout, stderr } = await runProgram('python3', ['-c', MEASURE, ...command]);
  const [status, seconds, megabytes] = stdout.split(' ').map(Number);
  const faults = [];
  if (status !== 1 || !message.test(stderr)) faults.push(`status ${status}, ${stderr.trim().slice(-200)}`);
  if (seconds > MOST_SECONDS) faults.push('too slow');
  if (megabytes > MOST_MEGABYTES) faults.push('too large');
  console.log([`${name}: ${seconds.toFixed(2)} s`, `${megabytes.toFixed(0)} MB`, ...faults].join(', '));
  if (faults.length > 0) process.exitCode = 1;
}
