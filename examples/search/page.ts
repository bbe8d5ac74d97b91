import { Tokenizer } from '@huggingface/tokenizers';
import { create, element, showScores } from '../shared/dom.ts';
import { showStatus, startEngine, timed } from '../shared/engine.ts';
import { topK } from './model/image.js';
import { load } from './model/index.js';
import { PASSAGES, SUGGESTIONS } from './passages.ts';

type Model = Awaited<ReturnType<typeof load>>;

/** The longest text that MiniLM was made for. */
const MOST_TOKENS = 256;

const asset = async (name: string) => (await fetch(`assets/${name}`)).json();
const tokenizer = new Tokenizer(await asset('tokenizer.json'), await asset('tokenizer_config.json'));

/** The mean of the tokens' vectors, scaled to length 1. One conversion serves every length of text. */
async function embed(model: Model, text: string): Promise<Float32Array> {
  const ids: number[] = tokenizer.encode(text).ids.slice(0, MOST_TOKENS);
  const dims = [1, ids.length];
  const { last_hidden_state: tokens } = await model.run({
    input_ids: { data: ids, dims },
    attention_mask: { data: ids.map(() => 1), dims },
    token_type_ids: { data: ids.map(() => 0), dims },
  });
  const sum = new Float32Array(tokens.dims[2]);
  for (const [k, value] of tokens.data.entries()) sum[k % sum.length] += value;
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}

const query = element<HTMLInputElement>('query');
/** Made once. Every back end gives the same vectors, so a switch keeps them. */
const index: Float32Array[] = [];

const search = startEngine(load, async (model) => {
  while (index.length < PASSAGES.length) {
    showStatus(`Reading passage ${index.length + 1} of ${PASSAGES.length}`);
    index.push(await embed(model, PASSAGES[index.length]));
    await new Promise((resume) => setTimeout(resume)); // Lets the page paint.
  }
  const text = query.value.trim();
  if (!text) {
    showStatus('Ready');
    return showScores([]);
  }
  const wanted = await timed(() => embed(model, text));
  const similarities = index.map((passage) => passage.reduce((sum, value, k) => sum + value * wanted[k], 0));
  const best = topK(similarities, 5).map(({ index, value }) => ({ label: PASSAGES[index], value }));
  showScores(best, (value) => value.toFixed(2));
});

function ask(text: string): void {
  query.value = text;
  search();
}

query.oninput = search;
element('suggestions').append(...SUGGESTIONS.map((text) => create('button', { onclick: () => ask(text) }, text)));
ask(SUGGESTIONS[0]);
