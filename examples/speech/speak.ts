// Text to speech with a Piper voice.

import { phonemize } from 'phonemizer';
import { showStatus } from '../shared/dom.ts';
import { asset } from '../shared/files.ts';
import { onDemand, row } from '../shared/task.ts';
import { load } from './model/voice/in-worker.js';

interface Settings {
  readonly audio: { readonly sample_rate: number };
  readonly inference: Readonly<Record<'noise_scale' | 'length_scale' | 'noise_w', number>>;
  readonly phoneme_id_map: Readonly<Record<string, readonly number[] | undefined>>;
}

const { audio, inference, phoneme_id_map: idsOf }: Settings = await asset('voice.json');
const getVoice = onDemand('the voice', load);

/** Yields the sound of one sentence after another. */
export async function* synthesise(text: string, signal: AbortSignal): AsyncGenerator<AudioBuffer> {
  const voice = await getVoice(signal);
  showStatus('Speaking');
  for (const { segment } of new Intl.Segmenter('en', { granularity: 'sentence' }).segment(text)) {
    signal.throwIfAborted();
    const phonemes = (await phonemize(segment, 'en-us')).join(', ') + (segment.trim().match(/[.!?]$/) ?? '');
    // Between the marks for start and end, a pause follows each symbol that the voice knows.
    const symbols = ['^', ...phonemes.normalize('NFD')].filter((symbol) => idsOf[symbol]);
    const ids = [...symbols.flatMap((symbol) => [symbol, '_']), '$'].flatMap((symbol) => idsOf[symbol] ?? []);
    const { output } = await voice.run({
      input: row(ids),
      input_lengths: { data: [ids.length], dims: [1] },
      scales: { data: [inference.noise_scale, inference.length_scale, inference.noise_w] },
    });
    const sound = new AudioBuffer({ length: output.data.length, sampleRate: audio.sample_rate });
    sound.copyToChannel(output.data, 0);
    yield sound;
  }
}
