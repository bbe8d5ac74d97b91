// The ways in which a case is converted and run. A build is one conversion, and each of its runs is openModel's options.

const wasmRuns = {
  'node relaxed': { host: 'node' },
  'node simd': { host: 'node', relaxedSimd: false },
  'chromium relaxed': { host: 'chromium' },
  'chromium simd': { host: 'chromium', relaxedSimd: false },
};

const gpuRuns = { chromium: { host: 'chromium' } };

export const BUILDS = [
  { name: 'tuned', backend: 'wasm', flags: [], runs: wasmRuns, checksKernels: true },
  { name: 'eigen', backend: 'wasm', flags: ['--kernels', 'eigen'], runs: wasmRuns },
  { name: 'webgl', backend: 'webgl', flags: [], runs: gpuRuns },
  { name: 'webgpu', backend: 'webgpu', flags: [], runs: gpuRuns },
];
