// On a GPU back end, a frame goes from the video through the model to the canvas, and the processor sees none of it.

import { element, showStatus } from '../shared/dom.ts';
import { startEngine } from '../shared/engine.ts';
import { showProblem } from '../shared/files.ts';
import { drawTensor, imageFeed } from './model/image.js';
import { load } from './model/index.js';

/** The background is shrunk by this factor and enlarged again, since Safari's canvas has no blur filter. */
const BLUR = 20;

const video = Object.assign(document.createElement('video'), { muted: true, loop: true, playsInline: true });
const view = element<HTMLCanvasElement>('view');
const context = view.getContext('2d') as CanvasRenderingContext2D;
const shrunk = new OffscreenCanvas(1, 1).getContext('2d') as OffscreenCanvasRenderingContext2D;
const stopButton = element<HTMLButtonElement>('stop');

/** The canvas holds the mask. This puts the frame where that is opaque, and a blurred one behind. */
function compose(frame: VideoFrame): void {
  shrunk.imageSmoothingQuality = 'high';
  shrunk.drawImage(frame, 0, 0, shrunk.canvas.width, shrunk.canvas.height);
  context.globalCompositeOperation = 'source-in';
  context.drawImage(frame, 0, 0, view.width, view.height);
  context.globalCompositeOperation = 'destination-over';
  context.drawImage(shrunk.canvas, 0, 0, view.width, view.height);
}

/** When each of the latest frames was shown. */
let times: number[] = [];

function countFrame(): void {
  times = [...times.slice(-14), performance.now()];
  if (times.length < 2) return;
  const rate = (1000 * (times.length - 1)) / (times[times.length - 1] - times[0]);
  showStatus(`${rate.toLocaleString('en', { maximumSignificantDigits: 2 })} frames a second`, 'time');
}

const showFrame = startEngine(
  (options) => {
    times = [];
    return load({ ...options, preferredOutputLocation: 'gpu-buffer' });
  },
  async (model) => {
    if (video.paused || video.readyState < video.HAVE_CURRENT_DATA) return;
    // The video moves on during the run, and the mask has to meet the frame that it was made from.
    const frame = new VideoFrame(video);
    try {
      const { activation_10: mask } = await model.run({
        input_1: imageFeed(frame, { width: 256, height: 256, layout: 'nhwc' }),
      });
      drawTensor(mask, view, { layout: 'nhwc', channels: 'alpha' });
      mask.dispose();
      compose(frame);
      countFrame();
    } finally {
      frame.close();
    }
  },
  () => context.reset(),
);

video.requestVideoFrameCallback(function onFrame() {
  showFrame();
  video.requestVideoFrameCallback(onFrame);
});

video.onresize = () => {
  const { videoWidth: width, videoHeight: height } = video;
  if (!width || !height) return;
  Object.assign(view, { width, height });
  Object.assign(shrunk.canvas, { width: Math.ceil(width / BLUR), height: Math.ceil(height / BLUR) });
};

function stop(): void {
  video.pause();
  for (const track of (video.srcObject as MediaStream | null)?.getTracks() ?? []) track.stop();
  URL.revokeObjectURL(video.src);
  video.srcObject = null;
  stopButton.disabled = true;
  times = [];
}

async function play(choose: () => Promise<object> | object, failure: string): Promise<void> {
  try {
    const source = await choose();
    stop();
    await Object.assign(video, source).play();
    stopButton.disabled = false;
    showProblem('');
  } catch (error) {
    showProblem(`${failure}: ${(error as Error).message}`);
  }
}

stopButton.onclick = stop;
element('camera').onclick = () =>
  play(
    async () => ({ srcObject: await navigator.mediaDevices.getUserMedia({ video: true }) }),
    "The camera can't be used",
  );
const chooser = element<HTMLInputElement>('file');
chooser.onchange = () => {
  const [file] = chooser.files ?? [];
  // Otherwise the same file couldn't be chosen again.
  chooser.value = '';
  if (file) play(() => ({ src: URL.createObjectURL(file) }), "That file can't be played");
};
