// Converts and runs cases, many to a conversion. tests/cases/README.md describes a case.

import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { convert, forEachInParallel } from './convert.js';
import { mergeGraphs } from './merge.js';
import { openModel } from './session.js';
import { outputMismatch } from './tensors.js';

const CASES_PER_CONVERSION = 64;

const withPrefix = (prefix, values) => Object.entries(values).map(([name, value]) => [prefix + name, value]);

/** `parts` are `{ item, prefix }`. Each round feeds every case, and one with fewer runs than the others starts over. */
async function runRounds(model, parts) {
  const failures = new Map();
  const rounds = Math.max(...parts.map(({ item }) => item.runs.length));
  for (let round = 0; round < rounds; ++round) {
    const runOf = (item) => item.runs[round % item.runs.length];
    const feeds = Object.fromEntries(parts.flatMap(({ item, prefix }) => withPrefix(prefix, runOf(item).feeds)));
    const { rejects } = runOf(parts[0].item);
    const outputs = await model.run(feeds).catch((error) => {
      if (!rejects || !new RegExp(rejects).test(error.message)) throw error;
    });
    if (rejects && !outputs) continue;
    for (const { item, prefix } of parts) {
      const difference = rejects
        ? `resolved, but should reject with ${rejects}`
        : outputMismatch(outputs, Object.fromEntries(withPrefix(prefix, runOf(item).expected)), item.toleranceOfMax);
      if (difference && !failures.has(item)) failures.set(item, `run ${round % item.runs.length}: ${difference}`);
    }
  }
  return failures;
}

/**
 * The cases whose `kernels` the plan doesn't have, or with `onlyKernels`, whose plan has other steps too. A step is spelt
 * like `gemm [5,8] [1,8,8,1]`, with its inputs.
 */
function missingKernels(folder, parts) {
  const { steps, tensors } = JSON.parse(readFileSync(join(folder, 'model.json'), 'utf8')).backends.wasm;
  const spelt = ({ kernel, inputs }) => [kernel, ...inputs.map((id) => `[${tensors[id].shape}]`)].join(' ');
  return parts.flatMap(({ item, prefix }) => {
    const own = steps.filter(({ nodes }) => nodes.some((node) => node.includes(`'${prefix}`))).map(spelt);
    const missing = item.kernels?.find((pattern) => !own.some((step) => new RegExp(`^${pattern}`).test(step)));
    if (missing) return [[item, `no step is ${missing}, but there are ${own.join('; ')}`]];
    const surplus = item.onlyKernels && own.length > item.kernels.length;
    return surplus ? [[item, `there are more steps than ${item.kernels}: ${own.join('; ')}`]] : [];
  });
}

/** Resolves to what is wrong, by case. Rejects if the conversion or a run fails as a whole. */
async function convertAndRun(items, build) {
  const parts = items.map((item, k) => ({ item, graph: item.graph, prefix: items.length > 1 ? `${k}/` : '' }));
  const bindings = parts.flatMap(({ item, prefix }) => withPrefix(prefix, item.bound ?? {}));
  const flags = [
    ...['--backend', build.backend, ...build.flags, ...(items[0].flags ?? [])],
    ...bindings.flatMap(([name, value]) => ['--constant', `${name}=${value}`]),
    ...parts.flatMap(({ item: { states = [] }, prefix }) =>
      states.flatMap(({ input, output }) => ['--state', `${prefix}${input}=${prefix}${output}`]),
    ),
  ];
  const source = items.length > 1 ? mergeGraphs(parts) : (items[0].model ?? items[0].graph);
  const folder = await convert(source, flags, undefined, build.env);
  build.alter?.(folder);
  const failures = new Map(build.checksKernels ? missingKernels(folder, parts) : []);
  for (const [name, options] of Object.entries(build.runs)) {
    const model = await openModel(folder, { backend: build.backend, ...options });
    try {
      if (model.threads !== (options.threads ?? 1)) throw new Error(`ran on ${model.threads} threads`);
      for (const [item, failure] of await runRounds(model, parts)) {
        if (!failures.has(item)) failures.set(item, `${name}, ${failure}`);
      }
    } finally {
      await model.release();
    }
  }
  rmSync(folder, { recursive: true });
  return failures;
}

/** Only the converter's exit status 1, with a reason that isn't its own bug, is a refusal. */
export function failureOf({ status, message }) {
  return {
    result: status === 1 && !/internal error|failed with status/.test(message) ? 'refused' : 'crashed',
    message,
  };
}

/** Halves a batch that fails as a whole, until the cases at fault stand alone. */
async function runBatch(items, build, report) {
  let failures;
  try {
    failures = await convertAndRun(items, build);
  } catch (error) {
    const { message } = error;
    if (items.length === 1) {
      report(items[0], failureOf(error));
      return true;
    }
    const halves = [items.slice(0, items.length >> 1), items.slice(items.length >> 1)];
    const held = [];
    let explained = false;
    for (const half of halves) explained = (await runBatch(half, build, (...entry) => held.push(entry))) || explained;
    for (const [item, outcome] of held) {
      report(item, explained ? outcome : { result: 'crashed', message: `only among other cases: ${message}` });
    }
    return true;
  }
  for (const item of items) {
    report(item, failures.has(item) ? { result: 'wrong', message: failures.get(item) } : { result: 'passed' });
  }
  return false;
}

function batches(items, build) {
  const standsAlone = (item) => !item.graph || item.refusedBy?.[build.backend] || item.runs.some((run) => run.rejects);
  const groups = Map.groupBy(items, (item) =>
    standsAlone(item) ? item : JSON.stringify([item.graph.opset, item.flags]),
  );
  return [...groups.values()].flatMap((group) => {
    const count = Math.ceil(group.length / CASES_PER_CONVERSION);
    return [...Map.groupBy(group, (_, k) => Math.floor((k * count) / group.length)).values()];
  });
}

/**
 * Runs cases on one of BUILDS, and calls `report(item, { result, message })` for each. The result is 'passed', 'wrong',
 * 'refused' (by the converter, with its reason) or 'crashed'. A build may have `env` for the converter, `alter(folder)`,
 * which comes before its runs, and `checksKernels`, which holds its plan to the cases' `kernels`.
 */
export async function runCases(items, build, report) {
  await forEachInParallel(batches(items, build), (batch) => runBatch(batch, build, report));
}
