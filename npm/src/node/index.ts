// `netkiln` in Node.

import { fileURLToPath } from 'node:url';
import { apiOf } from '../api.ts';
import { requestFor } from '../request.ts';
import { supervise } from './supervisor.ts';

export { ConversionError } from '../api.ts';

export const { convert, inspect } = apiOf(async (model, options) => {
  const request = await requestFor(model, options, fileURLToPath);
  // The converter reads without waiting, which Node can't do with a Blob.
  for (const [path, file] of request.given) {
    if (file instanceof Blob) request.given.set(path, new Uint8Array(await file.arrayBuffer()));
  }
  return supervise(request, options);
});
