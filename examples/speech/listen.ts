// Speech to text with Whisper.

import { Tokenizer } from '@huggingface/tokenizers';
import { WhisperFeatureExtractor } from '@huggingface/transformers';
import { showStatus } from '../shared/dom.ts';
import { asset } from '../shared/files.ts';
import { onDemand, positionOfLargest, row } from '../shared/task.ts';
import { load as loadDecoder } from './model/decoder/in-worker.js';
import { load as loadEncoder } from './model/encoder/in-worker.js';

export const SAMPLE_RATE = 16_000;
/** Whisper hears 30 seconds at a time. */
const WINDOW = 30 * SAMPLE_RATE;
const MOST_TOKENS = 224;

const tokenizer = new Tokenizer(await asset('tokenizer.json'), await asset('tokenizer_config.json'));
const extractor = new WhisperFeatureExtractor(await asset('preprocessor_config.json'));
const encode = (text: string): number[] => tokenizer.encode(text, { add_special_tokens: false }).ids;
const PROMPT = encode('<|startoftranscript|><|en|><|transcribe|><|notimestamps|>');
const [END] = encode('<|endoftext|>');
const getEncoder = onDemand("Whisper's encoder", loadEncoder);
const getDecoder = onDemand("Whisper's decoder", loadDecoder);

/** Yields all the text so far, after each token. */
export async function* transcribe(samples: Float32Array, signal: AbortSignal): AsyncGenerator<string> {
  const [encoder, decoder] = [await getEncoder(signal), await getDecoder(signal)];
  showStatus('Listening');
  const tokens: number[] = [];
  for (let start = 0; start < samples.length; start += WINDOW) {
    const { input_features } = await extractor(samples.subarray(start, start + WINDOW));
    const { last_hidden_state: heard } = await encoder.run({ input_features });
    await decoder.reset();
    let fresh = PROMPT;
    for (let step = 0; step < MOST_TOKENS; step++) {
      signal.throwIfAborted();
      // The first step leaves what it has heard in the decoder's state, so the later ones need none of it.
      const { logits } = await decoder.run({
        input_ids: row(fresh),
        encoder_hidden_states:
          step === 0 ? heard : { data: new Float32Array(heard.dims[2]), dims: [1, 1, heard.dims[2]] },
        use_cache_branch: { data: [step > 0] },
      });
      // The tokens after the end mark are instructions and times.
      fresh = [positionOfLargest(logits.data.subarray(0, END + 1))];
      if (fresh[0] === END) break;
      tokens.push(fresh[0]);
      yield tokenizer.decode(tokens).trim();
    }
  }
}
