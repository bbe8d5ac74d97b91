import { Tokenizer } from '@huggingface/tokenizers';
import { create, element, showStatus } from '../shared/dom.ts';
import { asset } from '../shared/files.ts';
import { enableControls, onDemand, positionOfLargest, row, runTask } from '../shared/task.ts';
import { load } from './model/in-worker.js';

const LONGEST_ANSWER = 400;
/** The longest conversation that SmolLM2 was made for. */
const MOST_TOKENS = 8192;
const SYSTEM = '<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face';

const tokenizer = new Tokenizer(await asset('tokenizer.json'), await asset('tokenizer_config.json'));
const encode = (text: string): number[] => tokenizer.encode(text, { add_special_tokens: false }).ids;
const [END_OF_TURN] = encode('<|im_end|>');
const getModel = onDemand('SmolLM2', load);
const messages = element('messages');
const question = element<HTMLInputElement>('question');

/** The model keeps the conversation as its state, so each step feeds only the tokens that are new. */
let seen = 0;

function say(className: string, text: string): HTMLElement {
  const message = messages.appendChild(create('li', { className }, text));
  messages.scrollTop = messages.scrollHeight;
  return message;
}

async function answer(signal: AbortSignal): Promise<string> {
  const model = await getModel(signal);
  const text = question.value;
  let fresh = encode(`${seen ? '' : SYSTEM}<|im_end|>\n<|im_start|>user\n${text}<|im_end|>\n<|im_start|>assistant\n`);
  if (seen + fresh.length + LONGEST_ANSWER > MOST_TOKENS) throw new Error('This chat is too long. Start a new one.');
  if (seen === 0) await model.reset();
  question.value = '';
  say('user', text);
  const reply = say('assistant', '…');
  showStatus('Answering');

  const tokens: number[] = [];
  let start = 0;
  while (tokens.length < LONGEST_ANSWER) {
    const { logits } = await model.run({
      input_ids: row(fresh),
      attention_mask: row(Array(seen + fresh.length).fill(1)),
      position_ids: row(fresh.map((_, k) => seen + k)),
    });
    seen += fresh.length;
    start ||= performance.now();
    signal.throwIfAborted();
    fresh = [positionOfLargest(logits.data)];
    if (fresh[0] === END_OF_TURN) break;
    tokens.push(fresh[0]);
    reply.textContent = tokenizer.decode(tokens);
    messages.scrollTop = messages.scrollHeight;
  }
  return `${Math.round((1000 * tokens.length) / (performance.now() - start || 1))} tokens a second`;
}

element('ask').onsubmit = (event) => {
  event.preventDefault();
  runTask(answer);
};
element('clear').onclick = () => {
  seen = 0;
  messages.replaceChildren();
};
enableControls();
