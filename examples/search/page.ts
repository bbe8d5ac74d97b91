import { Tokenizer } from '@huggingface/tokenizers';
import { create, element, showScores, showStatus } from '../shared/dom.ts';
import { startEngine, timed } from '../shared/engine.ts';
import { asset } from '../shared/files.ts';
import { topK } from './model/image.js';
import { load } from './model/index.js';
import { PASSAGES, SUGGESTIONS } from './passages.ts';
import { currentTexts, showTexts } from './texts.ts';

type Model = Awaited<ReturnType<typeof load>>;

/** The longest text that MiniLM was made for. */
const MOST_TOKENS = 256;

const tokenizer = new Tokenizer(await asset('tokenizer.json'), await asset('tokenizer_config.json'));

/** The mean of the tokens' vectors, scaled to length 1. One conversion serves every length of text. */
async function embed(model: Model, text: string): Promise<Float32Array> {
  const all: number[] = tokenizer.encode(text).ids;
  // The last token marks the end, so a text that is cut keeps it.
  const ids = all.filter((_, k) => k < MOST_TOKENS - 1 || k === all.length - 1);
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
/** Each text's vector. Every back end gives the same ones, so a switch keeps them. */
let index = new Map<string, Float32Array>();

async function indexTexts(model: Model, texts: readonly string[]): Promise<void> {
  index = new Map([...index].filter(([text]) => texts.includes(text)));
  for (const text of texts.filter((each) => !index.has(each))) {
    showStatus(`Reading text ${index.size + 1} of ${texts.length}`);
    index.set(text, await embed(model, text));
    await new Promise((resume) => setTimeout(resume)); // Lets the page paint.
  }
}

async function rank(model: Model): Promise<void> {
  await indexTexts(model, currentTexts());
  const question = query.value.trim();
  if (!question) {
    showStatus('Ready');
    return showScores([]);
  }
  const wanted = await timed(() => embed(model, question));
  const texts = [...index.keys()];
  const similarities = [...index.values()].map((vector) =>
    vector.reduce((sum, value, k) => sum + value * wanted[k], 0),
  );
  const best = topK(similarities, 5).map(({ index, value }) => ({ label: texts[index], value }));
  showScores(best, (value) => value.toFixed(2));
}

showTexts(PASSAGES, () => search());
const search = startEngine(load, rank, () => showScores([]));

function ask(text: string): void {
  query.value = text;
  search();
}

query.oninput = search;
element('suggestions').append(...SUGGESTIONS.map((text) => create('button', { onclick: () => ask(text) }, text)));
ask(SUGGESTIONS[0]);
