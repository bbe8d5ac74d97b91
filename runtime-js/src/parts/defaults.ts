// Inputs that have a value in the model's file, and may be left out.
import type { Feed, Feeds } from '../../types/index.d.ts';
import type { BoundInput } from '../manifest.ts';
import { arrayOf } from '../tensor.ts';

function feedOf({ type, shape, data }: BoundInput): Feed {
  const elements = new arrayOf[type === 'float16' ? 'float32' : type](data.length);
  for (let i = 0; i < data.length; i++) elements[i] = type.endsWith('int64') ? BigInt(data[i]) : Number(data[i]);
  return { data: elements, dims: shape as number[] };
}

FOLDER.withDefaults = (model) => {
  const { run, runSync } = model;
  const defaults = new Map(
    FOLDER.manifest.inputs.flatMap(({ name, fallback }) => (fallback ? [[name, feedOf(fallback)]] : [])),
  );

  function completed(feeds: Feeds): Feeds {
    if (typeof feeds !== 'object' || !feeds) return feeds;
    const all = Object.assign(Object.create(null), feeds);
    for (const [name, feed] of defaults) all[name] ??= feed;
    return all;
  }

  model.inputNames = model.inputNames.filter((name) => !defaults.has(name));
  model.inputMetadata = model.inputMetadata.filter(({ name }) => !defaults.has(name));
  model.run = (feeds, outputNames) => run(completed(feeds as Feeds), outputNames);
  model.runSync = (feeds, into) => runSync(completed(feeds), into);
};
