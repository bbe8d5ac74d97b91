// `make generative-models`: unchanged pipelines give the same answers through netkiln as through ONNX Runtime.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { AS_DECODER, modelSet } from '../hub/support.js';
import { closeBrowser } from '../support/browser.js';
import { convert } from '../support/convert.js';
import { openModel } from '../support/session.js';
import { tensor } from '../support/tensors.js';
import { addModel, createApp, throughBoth } from './app.js';

after(closeBrowser);

const root = createApp();
const MODELS = modelSet('generative');

function addExport(name, files) {
  const folder = join(MODELS, name);
  const entries = files.map(([file, ...flags]) => [file, [join(folder, `${file}.onnx`), ...flags]]);
  return addModel(root, `test/${name}`, folder, Object.fromEntries(entries));
}
const ENCODER_AND_DECODER = [['encoder_model'], ['decoder_model_merged', ...AS_DECODER]];

/** Runs in the page. The calls overlap, so their generations take turns. */
async function answer({ task, name, inputs, options }) {
  const pipe = await library.pipeline(task, `test/${name}`, { dtype: 'fp32' });
  return Promise.all(inputs.map((input) => pipe(task.includes('speech') ? Float32Array.from(input) : input, options)));
}

test('text classification', async (t) => {
  await addExport('sentiment', [['model']]);
  const inputs = [['I loved every minute of it.', 'A dull, endless film.']];
  const [[ours], [theirs]] = await throughBoth(t, root, answer, {
    task: 'text-classification',
    name: 'sentiment',
    inputs,
  });
  assert.deepEqual(
    ours.map(({ label }) => label),
    ['POSITIVE', 'NEGATIVE'],
  );
  for (const [k, { score }] of ours.entries()) assert.ok(Math.abs(score - theirs[k].score) < 1e-5);
});

test('text generation, alone, in turns and in a padded batch', async (t) => {
  await addExport('gpt2', [['model', ...AS_DECODER]]);
  const inputs = ['Once upon a time', 'The best way to learn a language is', ['Hello', 'It was a dark and stormy']];
  const job = { task: 'text-generation', name: 'gpt2', inputs, options: { max_new_tokens: 20, do_sample: false } };
  const [ours, theirs] = await throughBoth(t, root, answer, job);
  assert.ok(ours[0][0].generated_text.length > 40);
  assert.deepEqual(ours, theirs);
});

test('translation with T5', async (t) => {
  await addExport('t5', ENCODER_AND_DECODER);
  const inputs = ['translate English to German: The house is small.', 'translate English to French: Good morning.'];
  const [ours, theirs] = await throughBoth(t, root, answer, { task: 'text2text-generation', name: 't5', inputs });
  assert.match(ours[0][0].generated_text, /Haus/);
  assert.deepEqual(ours, theirs);
});

/** Piper's speech, at Whisper's rate. */
async function spoken(phonemes) {
  const { audio, phoneme_id_map: idsOf } = JSON.parse(readFileSync(join(MODELS, 'piper/model.onnx.json'), 'utf8'));
  const ids = [...`^${phonemes}`].flatMap((symbol) => [...idsOf[symbol], 0]).concat(idsOf.$);
  const voice = await openModel(await convert(join(MODELS, 'piper/model.onnx')));
  const feeds = { input: tensor([1, ids.length], ids, 'int64'), input_lengths: tensor([1], [ids.length], 'int64') };
  const { output } = await voice.run({ ...feeds, scales: tensor([3], [0, 1, 0]) });
  await voice.release();
  const step = audio.sample_rate / 16000;
  return Array.from({ length: output.data.length / step }, (_, k) => output.data[Math.floor(k * step)]);
}

test('speech recognition', async (t) => {
  await addExport('whisper', ENCODER_AND_DECODER);
  const inputs = [await spoken('ðə wˈɛðɚɹ ɪz vˈɛɹi nˈaɪs tədˈeɪ.')];
  const job = { task: 'automatic-speech-recognition', name: 'whisper', inputs, options: { language: 'en' } };
  const [ours, theirs] = await throughBoth(t, root, answer, job);
  assert.match(ours[0].text, /weather is very nice/i);
  assert.deepEqual(ours, theirs);
});
