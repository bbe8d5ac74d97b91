import { convert } from '../support/convert.js';
import { importFolder } from './hosts.js';
import { sampleGraph } from './sample.js';

const folders = new Map();

/** The sample network, converted once for each set of flags. */
export function sampleFolder(flags = [], variant = 0) {
  const key = `${flags} ${variant}`;
  if (!folders.has(key)) folders.set(key, convert(sampleGraph(variant), flags));
  return folders.get(key);
}

export const loadGraph = async (graph, flags) => (await importFolder(await convert(graph, flags))).load();
