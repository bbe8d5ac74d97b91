// `make hub-models`: ResNet-18 from Hugging Face, against ONNX Runtime's results.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { assertOutputs } from '../support/tensors.js';
import { readCaseFolder } from '../support/test-data.js';
import { BACKENDS, checkRuns, modelSet } from './support.js';

const HUB = modelSet('hub');

after(closeBrowser);

function topClasses({ data, dims: [batch, classes] }) {
  const rows = Array.from({ length: batch }, (_, k) => data.subarray(k * classes, (k + 1) * classes));
  return rows.map((row) => row.indexOf(Math.max(...row)));
}

for (const backend of BACKENDS) {
  for (const name of ['resnet18_dynamo', 'resnet18_torchscript']) {
    test(`${name} on ${backend}: photographs, alone and in a batch`, async () => {
      const item = readCaseFolder(join(HUB, name));
      await checkRuns(item, backend, [], (outputs, { expected }) => {
        assertOutputs(outputs, expected, item.toleranceOfMax);
      });
    });
  }

  for (const [form, most] of Object.entries({ int8: 0.27, f16: 0.51 })) {
    test(`resnet18 on ${backend} with --weights ${form}: the same classes in ${most} of the bytes`, async (t) => {
      const { model, runs } = readCaseFolder(join(HUB, 'resnet18_torchscript'));
      const float32Bytes = await checkRuns({ model, runs: [] }, backend, []);
      const allPhotographs = { model, runs: runs.slice(-1) };
      const bytes = await checkRuns(allPhotographs, backend, ['--weights', form], ({ logits }, { expected }) => {
        assert.deepEqual(topClasses(logits), topClasses(expected.logits));
      });
      t.diagnostic(`${bytes} of ${float32Bytes} bytes`);
      assert.ok(bytes <= most * float32Bytes, `${bytes} of ${float32Bytes} bytes`);
    });
  }
}
