// The form of options. A new option of convert() is one more row of CHOICES or SWITCHES.

import type { BackendName, ConvertOptions, DeclaredPort, Inspection, InspectOptions } from 'netkiln';
import { type Content, code, create, element, hint } from './dom.ts';
import { BACKEND_TITLES } from './words.ts';

interface Option {
  key: keyof ConvertOptions;
  label: string;
  /** Why the option can't go with the others, if so. */
  obstacle?: (others: ConvertOptions) => string | false | undefined;
}

const needsWasm = ({ backend }: ConvertOptions) => !backend?.includes('wasm') && 'Needs WebAssembly.';

/** The empty value is the converter's default. */
const CHOICES: (Option & { values: Record<string, string> })[] = [
  {
    key: 'weights',
    label: 'Weights',
    values: {
      '': 'As in the model',
      f32: 'float32',
      f16: 'float16, half the size',
      int8: 'int8, a quarter',
      int4: 'int4, a sixth',
    },
  },
  {
    key: 'activations',
    label: 'Activations',
    values: { '': 'As in the model', int8: 'int8, faster products' },
    obstacle: ({ weights }) => !weights?.startsWith('int') && 'Needs int8 or int4 weights.',
  },
  { key: 'kernels', label: 'WebAssembly kernels', values: { '': 'Tuned', eigen: 'Eigen' }, obstacle: needsWasm },
];

const SWITCHES: (Option & { help: string; checked?: boolean })[] = [
  { key: 'verify', label: 'Verify and time', help: 'Runs each back end on this device.', checked: true },
  { key: 'threads', label: 'Threads', help: 'Adds a multi-threaded build.', obstacle: needsWasm },
  {
    key: 'inline',
    label: 'Inline',
    help: 'Puts the weights inside index.js.',
    obstacle: ({ threads }) => threads && "Doesn't go with threads.",
  },
  { key: 'profile', label: 'Profile', help: 'Adds a timer to each kernel.' },
  { key: 'emitSource', label: 'Source', help: 'Adds the generated C++ and shaders.' },
];

type Bindings = Pick<InspectOptions, 'dim' | 'shape' | 'constant'>;

const form = element<HTMLFormElement>('options');
const control = <Type = HTMLInputElement>(id: string) => element(`option-${id}`) as Type;

/** In order of preference. A back end stays wanted while a model rules it out. */
const backends = (Object.keys(BACKEND_TITLES) as BackendName[]).map((name) => ({ name, wanted: true, able: true }));
let bindingFields: { key: keyof Bindings; name: string; input: HTMLInputElement }[] = [];

function drawBackends(): void {
  const rows = backends.map((backend, place) => {
    const { name, wanted, able } = backend;
    const box = create('input', { type: 'checkbox', checked: wanted && able, disabled: !able });
    box.oninput = () => {
      backend.wanted = box.checked;
    };
    const mover = (arrow: string, when: string, to: number) => {
      const id = `${name}-${when}`;
      const isStuck = to < 0 || to === backends.length;
      const onclick = () => {
        if (isStuck) return;
        backends.splice(to, 0, ...backends.splice(place, 1));
        drawBackends();
        element(id).focus();
        form.dispatchEvent(new Event('input'));
      };
      // A disabled button would lose the keyboard's focus.
      const aria = { ariaLabel: `Try ${BACKEND_TITLES[name]} ${when}`, ariaDisabled: String(isStuck) };
      return create('button', { type: 'button', id, onclick, ...aria }, arrow);
    };
    const label = create('label', {}, box, BACKEND_TITLES[name], able ? '' : hint("can't run this model"));
    return create('li', {}, label, mover('↑', 'earlier', place - 1), mover('↓', 'later', place + 1));
  });
  element('backends').replaceChildren(...rows);
}

/** The sizes and values that the user has fixed. */
export function bindings(): Bindings {
  const filled = bindingFields.filter(({ input }) => input.value.trim());
  // The text goes on as it was typed, since the converter has the rules and the messages for it.
  return Object.fromEntries(
    Array.from(
      Map.groupBy(filled, ({ key }) => key),
      ([key, fields]) => [key, Object.fromEntries(fields.map(({ name, input }) => [name, input.value.trim()]))],
    ),
  );
}

/** What the form says, less the defaults and the options that have an obstacle. */
export function chosenOptions(): ConvertOptions {
  const backend = backends.filter(({ wanted, able }) => wanted && able).map(({ name }) => name);
  const options = { backend: backend.join(), ...bindings() } as ConvertOptions;
  for (const { key, obstacle } of [...CHOICES, ...SWITCHES]) {
    const { type, checked, value } = control(key);
    const setting = type === 'checkbox' ? checked : value;
    if (setting && !obstacle?.(options)) Object.assign(options, { [key]: setting });
  }
  return options;
}

function showObstacles(): void {
  const options = chosenOptions();
  for (const { key, obstacle } of [...CHOICES, ...SWITCHES]) control(key).disabled = Boolean(obstacle?.(options));
  for (const { key, obstacle, help } of SWITCHES) element(`help-${key}`).textContent = obstacle?.(options) || help;
}

/** Offers only the back ends that can run the model. */
export function offerBackends({ lacks }: Inspection): void {
  const isKnown = backends.every(({ name, able }) => able === (lacks[name].length === 0));
  if (isKnown) return;
  for (const backend of backends) backend.able = lacks[backend.name].length === 0;
  drawBackends();
  showObstacles();
}

/** Makes empty fields for a new model's open dimensions and inputs. */
export function offerBindings(inputs: DeclaredPort[]): void {
  bindingFields = [];
  const field = (key: keyof Bindings, name: string, placeholder: string, ...label: Content[]) => {
    const inputMode = key === 'dim' ? 'numeric' : 'text';
    const input = create('input', { type: 'text', placeholder, inputMode, autocomplete: 'off', spellcheck: false });
    bindingFields.push({ key, name, input });
    return create('label', { className: 'field' }, create('span', {}, ...label), input);
  };
  const open = new Set(inputs.flatMap(({ shape }) => shape ?? []).filter((size) => typeof size === 'string'));
  element('dimension-fields').replaceChildren(...Array.from(open, (name) => field('dim', name, 'dynamic', code(name))));
  element('dimensions').hidden = open.size === 0;

  const fields = inputs.flatMap(({ name, shape }) => [
    field('shape', name, shape ? `[${shape.join(', ')}]` : 'such as [1, 3, 224, 224]', 'Shape of ', code(name)),
    field('constant', name, 'such as 7 or [2, 3]', 'Value of ', code(name)),
  ]);
  element('input-fields').replaceChildren(...fields);
  const details = element<HTMLDetailsElement>('fixed-inputs');
  details.hidden = inputs.length === 0;
  details.open = inputs.some(({ shape }) => !shape);
}

export function focusOnInputs(): void {
  element<HTMLDetailsElement>('fixed-inputs').open = true;
  bindingFields[0]?.input.focus();
}

export const turnOff = (key: keyof ConvertOptions): void => {
  control(key).checked = false;
};

export function setUpOptions(): void {
  for (const { key, label, values } of CHOICES) {
    const items = Object.entries(values).map(([value, text]) => create('option', { value }, text));
    const select = create('select', { id: `option-${key}` }, ...items);
    element('choices').append(create('label', { className: 'field' }, label, select));
  }
  for (const { key, label, checked = false } of SWITCHES) {
    const box = create('input', { type: 'checkbox', id: `option-${key}`, checked });
    const help = create('span', { className: 'hint', id: `help-${key}` });
    element('switches').append(create('label', {}, box, create('span', {}, label, ' ', help)));
  }
  drawBackends();
  showObstacles();
  form.addEventListener('input', showObstacles);
}
