import weights from './model/weights.bin';
import { load, prefetch } from './model/workerd.js';
import { exercise } from './sample.js';

export default {
  async fetch() {
    const ways = [{ weights }, { weights: new Response(weights) }, {}, { prefetched: await prefetch({ weights }) }];
    return Response.json(await Promise.all(ways.map((options) => exercise(load(options)).catch(String))));
  },
};
