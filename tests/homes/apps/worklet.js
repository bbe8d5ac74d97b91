import { load } from './model/index.js';
import { checkOutputs, sampleFeeds, sampleOutputs } from './sample.js';

/** Plays the model's state, which counts the callbacks. */
class ModelProcessor extends AudioWorkletProcessor {
  feeds = sampleFeeds();
  into = { y: { data: new Float32Array(3 * 32) }, next: this.feeds.state };
  expected = { y: sampleOutputs().y };

  constructor() {
    super();
    this.port.onmessage = async ({ data: prefetched }) => {
      this.model = await load({ prefetched }).catch((error) => this.port.postMessage(`${error}`));
      this.port.postMessage(this.model.backend);
    };
  }

  process(_inputs, [[channel]]) {
    if (this.model) {
      checkOutputs(this.model.runSync(this.feeds, this.into), this.expected);
      channel.fill(this.feeds.state.data[0]);
    }
    return true;
  }
}

registerProcessor('model', ModelProcessor);
