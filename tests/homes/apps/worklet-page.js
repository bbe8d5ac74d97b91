import { prefetch } from './model/index.js';

async function listen() {
  const context = new OfflineAudioContext(1, 5 * 128, 48000);
  await context.audioWorklet.addModule('./worklet.js');
  const node = new AudioWorkletNode(context, 'model', { outputChannelCount: [1] });
  node.port.postMessage(await prefetch());
  const loaded = await new Promise((resolve) => {
    node.port.onmessage = ({ data }) => resolve(data);
  });
  node.connect(context.destination);
  const sound = (await context.startRendering()).getChannelData(0);
  return { loaded, counts: Array.from(sound.filter((_, i) => i % 128 === 0)) };
}

globalThis.result = listen();
