// Runs case folders on a back end, through the real command line.

import { readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { BUILDS } from '../support/configurations.js';
import { convertModel, forEachInParallel, newGraphPath } from '../support/convert.js';
import { failureOf, runCases } from '../support/run-cases.js';
import { readCaseFolder } from '../support/test-data.js';

/** These run on every build and host. The other sets run on each back end's first build, in its first two ways. */
const THOROUGH_SETS = process.env.FULL === '1' ? ['graphs', 'models'] : ['graphs'];
/** A real network is converted from its own file, as a user would. Smaller ones are merged, by way of JSON. */
const LARGEST_MERGED_BYTES = 20_000;

const once = (work) => {
  let result;
  return () => (result ??= work());
};

/** The npm package's command line takes most of a second to start, so each case is first put to its inspect(). */
const { NETKILN_PACKAGE } = process.env;
const api = NETKILN_PACKAGE && (await import(createRequire(join(NETKILN_PACKAGE, 'project/')).resolve('netkiln')));

/** Resolves to what each back end lacks. */
async function inspect(model, { toJson, constant = {} }) {
  if (api) return (await api.inspect(model, { toJson, constant })).lacks;
  const flags = Object.entries(constant).flatMap(([name, file]) => ['--constant', `${name}=${file}`]);
  if (toJson) flags.push('--to-json', toJson);
  const { status, stdout, stderr } = await convertModel([model, '--inspect', '--json', ...flags]);
  if (status !== 0) throw Object.assign(new Error(stderr.trim() || `exit status ${status}`), { status });
  return JSON.parse(stdout).lacks;
}

/** In a JSON graph, dimensions of one name are one size. An ONNX file may be fed otherwise. */
function fitsJson({ inputs }, runs) {
  return runs.every(({ feeds }) => {
    const named = inputs.flatMap(({ name, dims }) => dims.map((dim, axis) => [dim, feeds[name]?.dims[axis]]));
    const sizes = new Map(named);
    return named.every(([dim, size]) => typeof dim !== 'string' || sizes.get(dim) === size);
  });
}

/** Reads a case, and asks the converter about it once for all back ends. */
async function prepare(folder) {
  const item = readCaseFolder(folder);
  if (item.runs.length === 0 || item.runs.some(({ expected }) => Object.keys(expected).length === 0)) {
    throw new Error('it has no data set, or one with no expected outputs');
  }
  const isMerged = statSync(item.model).size <= LARGEST_MERGED_BYTES && !item.model.endsWith('.tflite');
  const json = isMerged ? newGraphPath() : undefined;
  const lacks = await inspect(item.model, { toJson: json });
  const bound = Object.fromEntries(item.constants.map((name) => [name, item.runs[0].files[name]]));
  const lacksWhenBound = once(() => (item.constants.length > 0 ? inspect(item.model, { constant: bound }) : lacks));
  const graph = json && JSON.parse(readFileSync(json, 'utf8'));
  return {
    item: { ...item, graph: graph && fitsJson(graph, item.runs) ? graph : undefined },
    lacks,
    bound,
    lacksWhenBound,
  };
}

const prepared = new Map();

/** Resolves to the case as runCases takes it, with --constant where only that makes the back end accept it. */
async function accepted(entry, backend) {
  if (!prepared.has(entry)) prepared.set(entry, prepare(entry.folder));
  const { item, lacks, bound, lacksWhenBound } = await prepared.get(entry);
  if (lacks[backend].length === 0) return { ...item, entry };
  if ((await lacksWhenBound())[backend].length === 0) return { ...item, entry, bound };
  throw Object.assign(new Error(lacks[backend].join('; ')), { status: 1 });
}

/** Resolves to a map from each of `entries` to its `{ result, message }`. */
export async function runOnBackend(entries, backend) {
  const outcomes = new Map();
  const items = new Map();
  await forEachInParallel(entries, async (entry) => {
    try {
      items.set(entry, await accepted(entry, backend));
    } catch (error) {
      outcomes.set(entry, failureOf(error));
    }
  });
  const runnable = entries.filter((entry) => items.has(entry)).map((entry) => items.get(entry));
  const { true: thorough = [], false: rest = [] } = Object.groupBy(runnable, ({ entry }) =>
    THOROUGH_SETS.includes(entry.set),
  );
  for (const item of runnable) outcomes.set(item.entry, { result: item.bound ? 'constant' : 'passed' });

  const run = (chosen, build) =>
    runCases(chosen, build, ({ entry }, { result, message }) => {
      if (result !== 'passed') outcomes.set(entry, { result, message: `${build.name}: ${message}` });
    });
  const builds = BUILDS.filter((build) => build.backend === backend);
  await run(rest, { ...builds[0], runs: Object.fromEntries(Object.entries(builds[0].runs).slice(0, 2)) });
  for (const build of builds) await run(thorough, build);
  return outcomes;
}
