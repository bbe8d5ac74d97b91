import { createProfiler } from '../wasm/profiler.ts';

FOLDER.profiler = createProfiler;
