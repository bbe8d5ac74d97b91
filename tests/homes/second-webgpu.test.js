// A sample of the cases on a second WebGPU: Deno's, on lavapipe. Unlike Chromium's here, it has shader-f16.

import attention from '../cases/attention.js';
import controlFlow from '../cases/control-flow.js';
import decoderCases from '../gpu/decoder-cases.js';
import layoutCases from '../gpu/layout-cases.js';
import maskCases from '../gpu/mask-cases.js';
import stagedCases from '../gpu/staged-cases.js';
import { describeCases } from '../support/describe-cases.js';

const sample = [...attention, ...controlFlow, ...layoutCases].filter((_, k) => process.env.FULL || k % 3 === 0);

describeCases(
  [...decoderCases, ...maskCases, ...stagedCases, ...sample],
  [{ name: 'webgpu in Deno', backend: 'webgpu', flags: [], runs: { deno: { host: 'deno' } } }],
);
