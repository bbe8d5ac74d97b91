import { create, element, showScores } from '../shared/dom.ts';
import { startEngine, timed } from '../shared/engine.ts';
import { asset, download, showProblem } from '../shared/files.ts';
import { imageToTensor, topK } from './model/image.js';
import { load } from './model/index.js';

const SAMPLES = { chelsea: 'A cat', coffee: 'A cup of coffee', camera: 'A camera on a tripod' };
/** What the network was trained on. */
const IMAGENET = { width: 224, height: 224, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
/** Behind a transparent picture, for the visitor and for the network alike. */
const BACKGROUND = 'white';

const labels: string[] = await asset('labels.json');
const canvas = element<HTMLCanvasElement>('picture');
let picture: ImageBitmap | undefined;

const classify = startEngine(
  load,
  async (model) => {
    if (!picture) return;
    const image = imageToTensor(picture, { ...IMAGENET, fit: 'crop', background: BACKGROUND });
    const { logits } = await timed(() => model.run({ image }));
    const best = topK(logits, 5, { softmax: true });
    showScores(best.map(({ index, value }) => ({ label: labels[index].split(',')[0], value })));
  },
  () => showScores([]),
);

function paint(bitmap: ImageBitmap): void {
  const { width, height } = bitmap;
  const side = Math.min(width, height);
  const context = canvas.getContext('2d') as CanvasRenderingContext2D;
  context.fillStyle = BACKGROUND;
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, (width - side) / 2, (height - side) / 2, side, side, 0, 0, canvas.width, canvas.height);
}

/** A picture that arrives after a later one was asked for is dropped. */
let latest: Promise<ImageBitmap> | undefined;

async function open(arriving: Promise<ImageBitmap>): Promise<void> {
  latest = arriving;
  const outcome = await arriving.catch((error: Error) => error);
  if (latest !== arriving) return;
  if (outcome instanceof Error) return showProblem(outcome.message);
  showProblem('');
  picture = outcome;
  paint(picture);
  classify();
}

function openFile(file: File | undefined): void {
  const unreadable = new Error("That file isn't a picture that this browser can read.");
  if (file) open(createImageBitmap(file).catch(() => Promise.reject(unreadable)));
}

const openSample = (name: string): Promise<void> =>
  open(download(`${name}.jpg`, async (response) => createImageBitmap(await response.blob())));

for (const [name, alt] of Object.entries(SAMPLES)) {
  const thumbnail = create('img', { src: `assets/${name}.jpg`, alt });
  element('samples').append(create('button', { onclick: () => openSample(name) }, thumbnail));
}

const chooser = element<HTMLInputElement>('file');
chooser.onchange = () => {
  openFile(chooser.files?.[0]);
  // Otherwise the same file couldn't be chosen again.
  chooser.value = '';
};
document.onpaste = (event) => openFile(event.clipboardData?.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  openFile(event.dataTransfer?.files[0]);
};
await openSample('chelsea');
