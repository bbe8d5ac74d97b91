import { element, showStatus } from '../shared/dom.ts';
import { enableControls, runTask } from '../shared/task.ts';
import { SAMPLE_RATE, transcribe } from './listen.ts';
import { synthesise } from './speak.ts';

const file = element<HTMLInputElement>('file');
const record = element<HTMLButtonElement>('record');
let spoken: AudioBuffer[] = [];

const next = (target: EventTarget, type: string) =>
  new Promise<Event>((resolve) => target.addEventListener(type, resolve, { once: true }));
const seconds = (sounds: readonly AudioBuffer[]): number => sounds.reduce((sum, { duration }) => sum + duration, 0);
const speed = (sounds: readonly AudioBuffer[], start: number): string =>
  `${seconds(sounds).toFixed(1)} s of sound in ${((performance.now() - start) / 1000).toFixed(1)} s`;

function play(context: BaseAudioContext, buffer: AudioBuffer, time: number): AudioBufferSourceNode {
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  source.start(time);
  return source;
}

async function speak(signal: AbortSignal): Promise<string> {
  const [context, start] = [new AudioContext(), performance.now()];
  const stopped = next(signal, 'abort');
  let ended: Promise<unknown> = Promise.resolve();
  let time = 0;
  spoken = [];
  try {
    for await (const sound of synthesise(element<HTMLInputElement>('text').value, signal)) {
      time = Math.max(time, context.currentTime);
      ended = next(play(context, sound, time), 'ended');
      time += sound.duration;
      spoken.push(sound);
    }
    const summary = speed(spoken, start);
    await Promise.race([ended, stopped]);
    signal.throwIfAborted();
    return summary;
  } finally {
    element('echo').hidden = spoken.length === 0;
    await context.close();
  }
}

async function listen(sounds: readonly AudioBuffer[], signal: AbortSignal): Promise<string> {
  const start = performance.now();
  // The browser mixes the sounds down to one channel, at Whisper's rate.
  const mixer = new OfflineAudioContext(1, Math.ceil(seconds(sounds) * SAMPLE_RATE), SAMPLE_RATE);
  for (const [k, sound] of sounds.entries()) play(mixer, sound, seconds(sounds.slice(0, k)));
  const samples = (await mixer.startRendering()).getChannelData(0);
  element('transcript').textContent = '';
  for await (const text of transcribe(samples, signal)) element('transcript').textContent = text;
  return speed(sounds, start);
}

async function listenTo(recording: Blob, signal: AbortSignal): Promise<string> {
  const decoder = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  return listen([await decoder.decodeAudioData(await recording.arrayBuffer())], signal);
}

async function listenToMicrophone(signal: AbortSignal): Promise<string> {
  const stopped = next(signal, 'abort');
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  const recorder = new MediaRecorder(stream);
  const label = record.textContent;
  // The recorder also stops by itself, when the microphone is unplugged.
  const recorded = next(recorder, 'dataavailable');
  recorder.start();
  showStatus('Recording');
  Object.assign(record, { textContent: 'Finish recording', disabled: false });
  await Promise.race([next(record, 'click'), stopped, recorded]);
  Object.assign(record, { textContent: label, disabled: true });
  recorder.stop();
  const { data } = (await recorded) as BlobEvent;
  for (const track of stream.getTracks()) track.stop();
  signal.throwIfAborted();
  return listenTo(data, signal);
}

element('speak').onsubmit = (event) => {
  event.preventDefault();
  runTask(speak);
};
element('echo').onclick = () => runTask((signal) => listen(spoken, signal));
record.onclick = () => runTask(listenToMicrophone);
file.onchange = () => {
  const recording = file.files?.[0];
  if (recording) runTask((signal) => listenTo(recording, signal));
  file.value = '';
};
enableControls();
