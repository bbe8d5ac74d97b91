// Attention and rotary embeddings as plain loops, on tensors [batch, heads, steps, size].

import { at, sum, tabulate } from './reference.js';

/** `score(product, batch, head, query, key)` is -Infinity for a hidden key. A query that sees none gives zeros. */
export function attend(q, k, v, score) {
  const group = q.dims[1] / k.dims[1];
  let weights;
  return tabulate(q.dims.with(3, v.dims[3]), ([batch, head, query, column]) => {
    const shared = Math.floor(head / group);
    if (column === 0) {
      const scores = Array.from({ length: k.dims[2] }, (_, key) => {
        const product = sum([q.dims[3]], ([d]) => at(q, [batch, head, query, d]) * at(k, [batch, shared, key, d]));
        return score(product, batch, head, query, key);
      });
      const peak = Math.max(...scores);
      weights = peak === -Infinity ? [] : scores.map((own) => Math.exp(own - peak));
    }
    const total = weights.reduce((a, b) => a + b, 0);
    return weights.reduce((mixed, weight, key) => mixed + (weight / total) * at(v, [batch, shared, key, column]), 0);
  });
}

/** From [batch, steps, heads * size]. */
export function splitHeads(x, heads) {
  const size = x.dims[2] / heads;
  return tabulate([x.dims[0], heads, x.dims[1], size], ([b, h, s, d]) => at(x, [b, s, h * size + d]));
}

export function joinHeads(x) {
  const [batch, heads, steps, size] = x.dims;
  return tabulate([batch, steps, heads * size], ([b, s, k]) => at(x, [b, Math.floor(k / size), s, k % size]));
}

/** `position(batch, step)` is the row of the tables. */
export function rotate(x, cosines, sines, position, interleaved) {
  const pairs = cosines.dims[1];
  return tabulate(x.dims, ([b, h, s, d]) => {
    if (d >= 2 * pairs) return at(x, [b, h, s, d]);
    const [pair, isSecond] = interleaved ? [d >> 1, d & 1] : [d % pairs, d >= pairs];
    const partner = at(x, [b, h, s, d + (isSecond ? -1 : 1) * (interleaved ? 1 : pairs)]);
    const angle = [position(b, s), pair];
    return at(x, [b, h, s, d]) * at(cosines, angle) + (isSecond ? partner : -partner) * at(sines, angle);
  });
}
