// Each engine on a language model. A turn starts from the step's own cache, and its runs then follow on one another.

import type { Feeds } from '../../runtime-js/types/index.d.ts';
import type { Job, Step, Tensor, Tensors } from '../protocol.ts';
import { type Engines, loadNetkiln, loadOnnxruntimeWeb, type Run } from './engines.ts';

/** Runs on the cache in `feeds`, or without one on what the run before has left. */
interface Decoder {
  run(feeds: Tensors): Promise<Tensors>;
  cache(): Tensors;
}

/** Only the warm-up would get further, and GPT-2 ends at 1,024 positions. */
const LONGEST_TURN = 24;

const isCache = ([name]: [string, unknown]): boolean => name.startsWith('past_key_values');
const row = (values: readonly number[]): Tensor => ({
  type: 'int64',
  dims: [1, values.length],
  data: BigInt64Array.from(values, BigInt),
});

function allFeeds(tokens: readonly number[], past: number): Tensors {
  const length = past + tokens.length;
  return {
    input_ids: row(tokens),
    attention_mask: { type: 'int64', dims: [1, length], data: new BigInt64Array(length).fill(1n) },
    position_ids: row(tokens.map((_, k) => past + k)),
  };
}

function lastPosition({ type, dims: [, positions, size], data }: Tensor): Tensor {
  return { type, dims: [1, 1, size], data: (data as Float32Array).subarray((positions - 1) * size) };
}

async function steps(decoder: Decoder, { feeds, step }: Job): Promise<Run> {
  const { tokens, past } = step as Step;
  const empty = Object.fromEntries(Object.entries(feeds).filter(isCache));
  const feedsFor = (fresh: readonly number[], seen: number): Tensors =>
    Object.fromEntries(Object.entries(allFeeds(fresh, seen)).filter(([name]) => name in feeds));
  const outputs = async () => ({ logits: lastPosition((await decoder.run(feeds)).logits) });
  if (past === 0) return Object.assign(() => decoder.run({ ...feedsFor(tokens, 0), ...empty }), { outputs });

  // Pieces keep the prompt's activations small. Its last token is left for rewind().
  const PIECE = 64;
  for (let at = 0; at < past - 1; at += PIECE) {
    await decoder.run({ ...feedsFor(tokens.slice(at, Math.min(at + PIECE, past - 1)), at), ...(at === 0 && empty) });
  }
  const saved = decoder.cache();
  let length = past - 1;
  const run = (cache?: Tensors) => decoder.run({ ...feedsFor([tokens[length % tokens.length]], length++), ...cache });
  function rewind(): Promise<Tensors> {
    length = past - 1;
    return run(saved);
  }
  return Object.assign(() => (length < past + LONGEST_TURN ? run() : rewind()), { rewind, outputs });
}

async function netkiln(job: Job): Promise<Run> {
  const model = await loadNetkiln(job);
  const cache = () => Object.fromEntries(model.state.map(({ input, read }) => [input, read() as Tensor]));
  return steps({ run: (feeds) => model.run(feeds as unknown as Feeds), cache }, job);
}

async function onnxruntimeWeb(job: Job): Promise<Run> {
  const { session, feedsOf } = await loadOnnxruntimeWeb(job);
  let cache: Tensors = {};
  async function run(feeds: Tensors): Promise<Tensors> {
    const outputs = (await session.run(feedsOf({ ...cache, ...feeds }))) as Tensors;
    const renamed = Object.entries(outputs).map(([name, it]): [string, Tensor] => [
      name.replace('present', 'past_key_values'),
      it,
    ]);
    cache = Object.fromEntries(renamed.filter(isCache));
    return outputs;
  }
  return steps({ run, cache: () => cache }, job);
}

/** wllama takes text and not tokens, and reports the time that it spent on the prompt and on each later token. */
async function wllama({ threads, step }: Job): Promise<Run> {
  const { tokens, past } = step as Step;
  const build = '/peers/@wllama/wllama/esm/index.min.js';
  const { Wllama, LoggerWithoutDebug } = await import(build);
  const engine = new Wllama({ default: '/peers/@wllama/wllama/esm/wasm/wllama.wasm' }, { logger: LoggerWithoutDebug });
  const file = await (await fetch('/gguf/smollm2.gguf')).blob();
  await engine.loadModel([file], { n_threads: threads, n_gpu_layers: 0, n_ctx: 2048 });
  const complete = (prompt: string, count: number, options?: object) =>
    engine.createCompletion({ prompt, max_tokens: count, temperature: 0, ...options });

  const { choices } = await complete(
    '<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n',
    12,
  );
  if (!choices[0].text.includes('Paris')) throw new Error(`wrong output: ${choices[0].text}`);
  async function time(): Promise<number> {
    // This word is one token.
    const prompt = ' the'.repeat(past || tokens.length);
    const { timings } = await complete(prompt, past ? 5 : 1, { cache_prompt: past > 0, ignore_eos: true });
    if (!past && timings.prompt_n !== tokens.length) throw new Error(`the prompt had ${timings.prompt_n} tokens`);
    // The first new token comes with the prompt.
    return past ? timings.predicted_ms / (timings.predicted_n - 1) : timings.prompt_ms;
  }
  return Object.assign(async () => ({}), { time });
}

/** Transformers.js's own generation on netkiln, timed from its first new token to its last. */
async function transformers({ source, converted, threads, step }: Job): Promise<Run> {
  const NEW_TOKENS = 16;
  const { tokens, past } = step as Step;
  const build = '/transformers.js';
  const { AutoConfig, AutoModelForCausalLM, Tensor, env } = await import(build);
  Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, useBrowserCache: false });
  env.backends.onnx.wasm.numThreads = threads;
  const [, folder, file] = converted.split('/');
  const place = { subfolder: '', model_file_name: file, dtype: 'fp32' };
  const config = await AutoConfig.from_pretrained(source);
  const model = await AutoModelForCausalLM.from_pretrained(`/${folder}`, { ...place, config });
  const prompt = allFeeds(tokens.slice(0, past), 0);
  const tensorOf = (name: string) => new Tensor('int64', prompt[name].data, prompt[name].dims);

  async function time(): Promise<number> {
    const times: number[] = [];
    const streamer = { put: () => times.push(performance.now()), end() {} };
    const inputs = { input_ids: tensorOf('input_ids'), attention_mask: tensorOf('attention_mask') };
    await model.generate({ ...inputs, max_new_tokens: NEW_TOKENS, streamer });
    // The streamer first gets the prompt.
    return (times[NEW_TOKENS] - times[1]) / (NEW_TOKENS - 1);
  }
  return Object.assign(async () => ({}), { time });
}

export const LANGUAGE_ENGINES: Engines = { netkiln, 'onnxruntime-web': onnxruntimeWeb, wllama, transformers };
