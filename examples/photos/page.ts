import { create, element, showScores } from '../shared/dom.ts';
import { showStatus, startEngine, timed } from '../shared/engine.ts';
import { imageToTensor, topK } from './model/image.js';
import { load } from './model/index.js';

const SAMPLES = { chelsea: 'A cat', coffee: 'A cup of coffee', rocket: 'A rocket' };
/** What the network was trained on. */
const IMAGENET = { width: 224, height: 224, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };

const labels: string[] = await (await fetch('assets/labels.json')).json();
const canvas = element<HTMLCanvasElement>('picture');
let picture: ImageBitmap | undefined;

const classify = startEngine(load, async (model) => {
  if (!picture) return;
  const image = imageToTensor(picture, { ...IMAGENET, fit: 'crop' });
  const { logits } = await timed(() => model.run({ image }));
  const best = topK(logits, 5, { softmax: true });
  showScores(best.map(({ index, value }) => ({ label: labels[index].split(',')[0], value })));
});

async function open(file: Blob | null | undefined): Promise<void> {
  if (!file) return;
  try {
    picture = await createImageBitmap(file);
  } catch {
    return showStatus("That file isn't a picture that this browser can read.", 'error');
  }
  const { width, height } = picture;
  const side = Math.min(width, height);
  const context = canvas.getContext('2d') as CanvasRenderingContext2D;
  context.reset();
  context.drawImage(picture, (width - side) / 2, (height - side) / 2, side, side, 0, 0, canvas.width, canvas.height);
  classify();
}

const openSample = async (src: string) => open(await (await fetch(src)).blob());
for (const [name, alt] of Object.entries(SAMPLES)) {
  const src = `assets/${name}.jpg`;
  element('samples').append(create('button', { onclick: () => openSample(src) }, create('img', { src, alt })));
}

const chooser = element<HTMLInputElement>('file');
chooser.onchange = () => open(chooser.files?.[0]);
document.onpaste = (event) => open(event.clipboardData?.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  open(event.dataTransfer?.files[0]);
};
await openSample('assets/chelsea.jpg');
