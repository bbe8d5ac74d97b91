// A classifier's labels, which kernels know only by their positions.
import type { Metadata, Results } from '../../types/index.d.ts';

FOLDER.withLabels = (model) => {
  const { run, runSync } = model;
  const { outputs } = FOLDER.manifest;

  function withTexts(results: Results): Results {
    for (const { name, labels, isText } of outputs) {
      if (!isText || !Object.hasOwn(results, name)) continue;
      const { data } = results[name];
      const texts = Array.from(data as Int32Array, (position) => (labels as string[])[position]);
      Object.assign(results[name], { type: 'string', data: texts });
    }
    return results;
  }

  model.outputMetadata = model.outputMetadata.map((metadata, k) => {
    const { labels, isText } = outputs[k];
    return labels
      ? ({ ...metadata, type: isText ? 'string' : metadata.type, labels: [...labels] } as Metadata)
      : metadata;
  });
  model.run = async (feeds, outputNames) => withTexts(await run(feeds, outputNames));
  model.runSync = (feeds, into) => withTexts(runSync(feeds, into));
};
