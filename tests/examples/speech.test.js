import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openExample, settled } from './page.js';

const page = await openExample('speech', 'body[data-ready]');

async function assertHeard(words) {
  await settled(page);
  assert.match(await page.textContent('#status'), /s of sound in/);
  assert.match(await page.textContent('#transcript'), words);
}

async function speak(text) {
  await page.fill('#text', text);
  await page.getByRole('button', { name: 'Speak' }).click();
}

test('Whisper understands what Piper says', async () => {
  await speak('The weather is very nice today. We are going to the park.');
  await settled(page);
  await page.click('#echo');
  await assertHeard(/weather is very nice today.*going to the park/i);
  assert.equal(page.workers().length, 3);
});

test("the microphone's sound is transcribed", async () => {
  // What the page plays next also goes into a stream, which then stands for the microphone.
  await page.evaluate(() => {
    const { start } = AudioBufferSourceNode.prototype;
    AudioBufferSourceNode.prototype.start = function (time) {
      AudioBufferSourceNode.prototype.start = start;
      const { buffer } = this;
      navigator.mediaDevices.getUserMedia = async () => {
        const context = new AudioContext();
        const [source, target] = [
          new AudioBufferSourceNode(context, { buffer }),
          context.createMediaStreamDestination(),
        ];
        globalThis.said = new Promise((done) => source.addEventListener('ended', () => setTimeout(done, 300)));
        source.connect(target);
        source.start(0.3);
        globalThis.microphone = target.stream;
        return target.stream;
      };
      start.call(this, time);
    };
  });
  await speak('Please open the window in the kitchen.');
  await settled(page);
  await page.click('#record');
  await page.getByText('Finish recording').waitFor();
  await page.evaluate(() => globalThis.said);
  await page.click('#record');
  await assertHeard(/open the window/i);

  // A microphone that is unplugged ends the recording.
  await page.click('#record');
  await page.getByText('Finish recording').waitFor();
  await page.evaluate(() => globalThis.said.then(() => globalThis.microphone.getTracks()[0].stop()));
  await assertHeard(/open the window/i);
});

test('speaking can be stopped, and a file that is no sound is refused', async () => {
  await speak('This goes on and on. '.repeat(30));
  await page.getByText('Speaking').waitFor();
  await page.click('#stop');
  await settled(page);
  assert.equal(await page.textContent('#status'), 'Stopped');
  await page.setInputFiles('#file', { name: 'notes.wav', mimeType: 'audio/wav', buffer: Buffer.from('notes') });
  await page.waitForSelector('#status.error');
  assert.match(await page.textContent('#status'), /decode/i);
});
