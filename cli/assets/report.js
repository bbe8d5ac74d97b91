// Draws the report from the JSON in the page. A model's names only ever become text nodes.

/**
 * @typedef {{ type: string, shape: (number | string)[] }} Typed
 * @typedef {Typed & { weight: boolean, offset: number, bytes: number, first: number, last: number }} Tensor
 * @typedef {{ kernel: string, nodes: string[], inputs: number[], outputs: number[], operations: number,
 *   atLoad: boolean }} Step
 * @typedef {{ name: string, kernels: number, workingBytes: number, weightBytes: number, steps: Step[],
 *   tensors: Tensor[] }} Plan
 * @typedef {Typed & { name: string }} Port
 * @typedef {Record<string, string | number | undefined>} Attributes
 */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {{ title: string, inputs: Port[], outputs: Port[], sizes: Record<string, number>, backends: Plan[] }} */
const report = JSON.parse(byId('data').textContent);

/** @type {(namespace: string) => (tag: string, attributes?: Attributes, ...children: (Node | string)[]) => Element} */
const maker =
  (namespace) =>
  (tag, attributes = {}, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (value !== undefined) element.setAttribute(name, String(value));
    }
    element.append(...children);
    return element;
  };
const html = maker('http://www.w3.org/1999/xhtml');
const svg = maker('http://www.w3.org/2000/svg');

/** @type {(value: number, units: string[]) => string} */
function scaled(value, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(value) / 3)));
  return `${Number((value / 1000 ** power).toPrecision(3))}${units[power]}`;
}
const bytesText = (/** @type {number} */ bytes) => scaled(bytes, [' B', ' kB', ' MB', ' GB']);
const countText = (/** @type {number} */ count) => scaled(count, ['', ' k', ' M', ' G', ' T']);
const shapeText = (/** @type {Typed} */ { type, shape }) =>
  `${shape.join('×') || 'scalar'}${type === 'float32' ? '' : ` ${type}`}`;
const total = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);
const largest = (/** @type {number[]} */ values) => values.reduce((a, b) => Math.max(a, b), 1);
/** @type {(plan: Plan, ids: number[]) => string} */
const shapesText = (plan, ids) => ids.map((id) => shapeText(plan.tensors[id])).join(', ');
/** @type {(plan: Plan, step: Step) => number} */
const bytesTouched = (plan, step) => total([...step.inputs, ...step.outputs].map((id) => plan.tensors[id].bytes));
/** @type {(entries: string[][]) => Element[]} */
const definitions = (entries) => entries.flatMap(([term, value]) => [html('dt', {}, term), html('dd', {}, value)]);

const PALETTE = ['#3b82c4', '#e0793a', '#3d9e78', '#9b6bc7', '#d1567a', '#b59a2e', '#3aa3b5', '#a0725b'];
const NEUTRAL = '#8b909a';
/** @type {Map<string, string>} */
const colours = new Map();

/** Kernels of one kind share a colour. Their names differ only in a hash of their content. */
function colourOf(/** @type {Step | undefined} */ step) {
  if (!step) return NEUTRAL;
  const kind = step.kernel.replace(/_[0-9a-f]{6}(_\d+)?$/, '');
  if (!colours.has(kind)) colours.set(kind, PALETTE[colours.size % PALETTE.length]);
  return colours.get(kind);
}

/**
 * The rows of the graph: each step that runs, after those of its inputs that no step makes.
 * @typedef {{ id?: number, reads: number[], writes: number[] }} Row
 */
function graphRows(/** @type {Plan} */ plan) {
  /** @type {Row[]} */
  const rows = [];
  const made = new Set();
  plan.steps.forEach((step, id) => {
    if (step.atLoad) return;
    const reads = [...new Set(step.inputs)].filter((tensor) => !plan.tensors[tensor].weight);
    for (const tensor of reads) if (!made.has(tensor)) rows.push({ reads: [], writes: [tensor] });
    rows.push({ id, reads, writes: step.outputs });
    for (const tensor of [...reads, ...step.outputs]) made.add(tensor);
  });
  return rows;
}

/** Gives each row the first lane that no line passes through, and lists the lines as pairs of rows. */
function layOut(/** @type {Row[]} */ rows) {
  /** @type {Map<number, number[]>} */
  const writers = new Map();
  const lastReader = rows.map((_, row) => row);
  const lines = rows.flatMap(({ reads, writes }, to) => {
    const sources = reads.flatMap((tensor) => writers.get(tensor) ?? []);
    for (const from of sources) lastReader[from] = to;
    for (const tensor of writes) writers.set(tensor, [...(writers.get(tensor) ?? []), to]);
    return sources.map((from) => [from, to]);
  });
  /** @type {number[]} */
  const busyUntil = [];
  const lanes = rows.map((_, row) => {
    const free = busyUntil.findIndex((until) => until <= row);
    const lane = free < 0 ? busyUntil.length : free;
    // A lane that ends here stays empty for a row, so that the next dot doesn't look connected.
    busyUntil[lane] = Math.max(lastReader[row], row + 1);
    return lane;
  });
  return { lanes, lines };
}

function drawGraph(/** @type {Plan} */ plan) {
  const rows = graphRows(plan);
  const { lanes, lines } = layOut(rows);
  const [pitch, barWidth, letterWidth] = [28, 56, 7.3];
  const laneWidth = Math.max(5, Math.min(16, 180 / largest(lanes)));
  const x = (/** @type {number} */ row) => 20 + lanes[row] * laneWidth;
  const y = (/** @type {number} */ row) => 6 + (row + 0.5) * pitch;
  const stepOf = (/** @type {number} */ row) => plan.steps[rows[row].id ?? -1];
  const barLeft = 40 + largest(lanes) * laneWidth;
  const textLeft = barLeft + barWidth + 10;
  const most = largest(plan.steps.map((step) => (step.atLoad ? 0 : step.operations)));

  const picture = svg('svg', { width: '100%', height: rows.length * pitch + 12 });
  for (const [from, to] of lines) {
    const bend = y(to) - pitch / 2;
    const d = `M${x(from)} ${y(from)}V${y(to) - pitch}C${x(from)} ${bend} ${x(to)} ${bend} ${x(to)} ${y(to)}`;
    picture.append(svg('path', { d, stroke: colourOf(stepOf(from)) }));
  }
  const letters = rows.map(({ id, writes }, row) => {
    const step = stepOf(row);
    const colour = colourOf(step);
    const [name, shapes] = [step?.kernel ?? 'input', shapesText(plan, writes)];
    const operators = [...new Set(step?.nodes.map((node) => node.split(' ')[0]))].join(' + ');
    const labels = [shapes, operators].map((label, k) => svg('tspan', { class: ['quiet', 'fused'][k], dx: 10 }, label));
    const width = step ? Math.max(1, (barWidth * step.operations) / most) : 0;
    picture.append(
      svg(
        'g',
        { 'data-step': id },
        svg('rect', { class: 'band', y: y(row) - pitch / 2, width: '100%', height: pitch }),
        svg('circle', { cx: x(row), cy: y(row), r: 4.5, stroke: colour, fill: step ? colour : 'var(--panel)' }),
        svg('rect', { x: barLeft + barWidth - width, y: y(row) - 4, width, height: 8, rx: 2, fill: colour }),
        svg('text', { x: textLeft, y: y(row) + 4 }, name, ...labels),
      ),
    );
    return name.length + shapes.length + operators.length;
  });
  picture.setAttribute('style', `min-width: ${textLeft + 20 + largest(letters) * letterWidth}px`);
  byId('graph').replaceChildren(picture);
}

/** Round numbers from 0 up to `limit`, at most six of them. */
function ticks(/** @type {number} */ limit) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, limit / 5)));
  const stride = unit * ([1, 2, 5].find((factor) => limit / (unit * factor) < 6) ?? 10);
  return Array.from({ length: Math.floor(limit / stride) + 1 }, (_, k) => k * stride);
}

const ZOOMED_STEPS = 60;
const zoom = /** @type {HTMLInputElement} */ (byId('zoom'));

/** @type {(plan: Plan, chosen: number) => void} */
function drawMemory(plan, chosen) {
  const [width, height, left, right, top, bottom] = [560, 360, 72, 16, 16, 40];
  const boxes = [...plan.tensors.entries()].filter(([, tensor]) => !tensor.weight && tensor.bytes > 0);
  const base = boxes.reduce((lowest, [, { offset }]) => Math.min(lowest, offset), Infinity);
  const span = largest(boxes.map(([, { offset, bytes }]) => offset + bytes - base));
  const firstToRun = plan.steps.findIndex((step) => !step.atLoad);
  const visible = Math.min(plan.steps.length - firstToRun, zoom.checked ? ZOOMED_STEPS : Infinity);
  const start = Math.max(0, firstToRun, Math.min(chosen - ZOOMED_STEPS / 2, plan.steps.length - visible));
  const end = start + visible;
  const x = (/** @type {number} */ step) =>
    left + ((Math.max(start, Math.min(end, step)) - start) / (end - start)) * (width - left - right);
  const y = (/** @type {number} */ offset) => height - bottom - (offset / span) * (height - top - bottom);
  const writers = new Map(plan.steps.flatMap((step, id) => step.outputs.map((tensor) => [tensor, id])));

  const picture = svg('svg', { viewBox: `0 0 ${width} ${height}` });
  /** @type {(at: [number, number], anchor: string, text: string) => void} */
  const label = ([x, y], anchor, text) =>
    picture.append(svg('text', { class: 'quiet', x, y, 'text-anchor': anchor }, text));
  for (const offset of ticks(span)) {
    picture.append(svg('line', { x1: left, x2: width - right, y1: y(offset), y2: y(offset) }));
    label([left - 8, y(offset) + 4], 'end', bytesText(offset));
  }
  for (const step of ticks(end - start - 1)) label([x(start + step + 0.5), y(0) + 17], 'middle', `${start + step}`);
  label([(left + width - right) / 2, height - 7], 'middle', 'step');
  for (const [id, tensor] of boxes) {
    if (tensor.last < start || Math.min(tensor.first, plan.steps.length - 1) >= end) continue;
    const [from, upper] = [x(Math.min(tensor.first, end - 1)), y(tensor.offset - base + tensor.bytes)];
    const box = {
      x: from,
      y: upper,
      width: Math.max(0.8, x(tensor.last + 1) - from - 0.5),
      height: Math.max(0.8, y(tensor.offset - base) - upper - 0.5),
      fill: colourOf(plan.steps[writers.get(id) ?? -1]),
      'data-step': writers.get(id),
    };
    const tip = `${shapeText(tensor)}: ${bytesText(tensor.bytes)}, steps ${tensor.first} to ${tensor.last}`;
    picture.append(svg('rect', box, svg('title', {}, tip)));
  }
  picture.append(svg('path', { class: 'cursor', d: `M${x(chosen + 0.5)} ${top - 6}V${y(0) + 4}` }));
  byId('memory').replaceChildren(picture);
}

function drawTable(/** @type {Plan} */ plan) {
  const operations = total(plan.steps.map((step) => (step.atLoad ? 0 : step.operations))) || 1;
  /** @type {{ title: string, value: (step: Step, id: number) => string | number, text?: (value: number) => string }[]} */
  const columns = [
    { title: 'Step', value: (_, id) => id, text: String },
    { title: 'Kernel', value: (step) => step.kernel + (step.atLoad ? ' (at load)' : '') },
    { title: 'Nodes', value: (step) => step.nodes.join(', ') },
    { title: 'Reads', value: (step) => shapesText(plan, step.inputs) },
    { title: 'Writes', value: (step) => shapesText(plan, step.outputs) },
    { title: 'Operations', value: (step) => step.operations, text: countText },
    {
      title: 'Share',
      value: (step) => (step.atLoad ? 0 : step.operations / operations),
      text: (share) => `${(100 * share).toFixed(1)}%`,
    },
    { title: 'Bytes', value: (step) => bytesTouched(plan, step), text: bytesText },
  ];
  const rows = plan.steps.map((step, id) => {
    const values = columns.map(({ value }) => value(step, id));
    const cells = columns.map(({ text }, k) =>
      html('td', { class: text && 'number', title: values[k] }, text?.(Number(values[k])) ?? String(values[k])),
    );
    return { values, element: html('tr', { 'data-step': id }, ...cells) };
  });
  const body = html('tbody');
  const fill = () => {
    for (const { element } of rows) body.append(element);
  };
  const headers = columns.map(({ title, text }, k) => {
    const header = html('th', { class: text && 'number' }, html('button', { type: 'button' }, title));
    header.addEventListener('click', () => {
      const before = header.getAttribute('aria-sort');
      const descending = before ? before === 'ascending' : Boolean(text) && k > 0;
      for (const other of headers) other.removeAttribute('aria-sort');
      header.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
      rows.sort(
        (a, b) => (Number(a.values[k] > b.values[k]) - Number(a.values[k] < b.values[k])) * (descending ? -1 : 1),
      );
      fill();
    });
    return header;
  });
  headers[0].setAttribute('aria-sort', 'ascending');
  fill();
  byId('kernels').replaceChildren(html('table', {}, html('thead', {}, html('tr', {}, ...headers)), body));

  const filter = /** @type {HTMLInputElement} */ (byId('filter'));
  filter.value = '';
  filter.oninput = () => {
    for (const { values, element } of rows) {
      element.toggleAttribute(
        'hidden',
        !`${values[1]} ${values[2]}`.toLowerCase().includes(filter.value.toLowerCase()),
      );
    }
  };
}

/** @type {(plan: Plan, id: number) => void} */
function drawDetail(plan, id) {
  const step = plan.steps[id];
  const [weights, reads] = [true, false].map((kind) => step.inputs.filter((k) => plan.tensors[k].weight === kind));
  const facts = [
    ['Nodes', step.nodes.join(', ')],
    ['Reads', shapesText(plan, reads)],
    ['Weights', shapesText(plan, weights)],
    ['Writes', shapesText(plan, step.outputs)],
    ['Cost', `${countText(step.operations)} operations on ${bytesText(bytesTouched(plan, step))}`],
  ];
  const list = html('dl', {}, ...definitions(facts.filter(([, value]) => value)));
  byId('detail').replaceChildren(html('h3', {}, `Step ${id}: ${step.kernel}`), list);
}

function show(/** @type {Plan} */ plan) {
  for (const button of byId('backends').children) {
    button.setAttribute('aria-pressed', String(button.textContent === plan.name));
  }
  const running = plan.steps.filter((step) => !step.atLoad);
  const figures = [
    ['Steps', String(running.length)],
    ['Distinct kernels', String(plan.kernels)],
    ['Operations', countText(total(running.map((step) => step.operations)))],
    ['Working memory', bytesText(plan.workingBytes)],
    ['Weights in memory', bytesText(plan.weightBytes)],
  ];
  byId('figures').replaceChildren(...figures.map((figure) => html('div', {}, ...definitions([figure]))));
  drawGraph(plan);
  drawTable(plan);
  zoom.checked = running.length > 3 * ZOOMED_STEPS;
  byId('zoom-label').hidden = running.length <= ZOOMED_STEPS;

  const choose = (/** @type {number} */ id) => {
    zoom.onchange = () => choose(id);
    drawMemory(plan, id);
    for (const element of document.querySelectorAll('.chosen')) element.classList.remove('chosen');
    for (const element of document.querySelectorAll(`[data-step="${id}"]`)) element.classList.add('chosen');
    drawDetail(plan, id);
  };
  document.body.onclick = ({ target }) => {
    const source = /** @type {Element} */ (target).closest('[data-step]');
    if (!source) return;
    choose(Number(source.getAttribute('data-step')));
    if (!source.closest('#graph')) byId('graph').querySelector('.chosen')?.scrollIntoView({ block: 'nearest' });
  };
  for (const panel of ['memory', 'detail']) byId(panel).replaceChildren();
  if (running.length > 0) choose(plan.steps.indexOf(running[0]));
}

document.title = `${report.title} · netkiln report`;
byId('title').textContent = report.title;
for (const side of /** @type {const} */ (['inputs', 'outputs'])) {
  for (const { name, type, shape } of report[side]) {
    byId(side).append(html('div', {}, name, html('span', { class: 'quiet' }, ` ${type} [${shape.join(', ')}]`)));
  }
}
const sizes = Object.entries(report.sizes).map(([name, size]) => `${name} = ${size}`);
if (sizes.length > 0)
  byId('sizes').textContent = `Sizes are dynamic. Shown for ${sizes.join(', ')}; --dim fixes others.`;
for (const plan of report.backends) {
  byId('backends')
    .appendChild(html('button', { type: 'button' }, plan.name))
    .addEventListener('click', () => show(plan));
}
show(report.backends[0]);
