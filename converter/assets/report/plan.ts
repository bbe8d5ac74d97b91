// What converter/report.cpp puts in the page, and how its figures are spelt.

interface Typed {
  type: string;
  shape: (number | string)[];
}

interface Tensor extends Typed {
  weight: boolean;
  offset: number;
  bytes: number;
  /** The first and last step that need it. */
  first: number;
  last: number;
  /** Where it comes from if no kernel writes it. */
  source: string;
}

/** A branch of an If, or the body of a Loop. An `else` directly follows its `then`. */
export interface Scope {
  node: string;
  kind: 'then' | 'else' | 'body';
  parent?: number;
  /** The most times that it runs for each run of its parent, unless that depends on the data. */
  trips?: number;
}

export interface Step {
  kernel: string;
  nodes: string[];
  /** Positions among the plan's tensors. */
  inputs: number[];
  outputs: number[];
  operations: number;
  atLoad: boolean;
  scope?: number;
}

export interface Plan {
  name: string;
  kernels: number;
  workingBytes: number;
  weightBytes: number;
  steps: Step[];
  scopes: Scope[];
  tensors: Tensor[];
}

export interface Report {
  title: string;
  inputs: (Typed & { name: string })[];
  outputs: (Typed & { name: string })[];
  sizes: Record<string, number>;
  backends: Plan[];
}

export const total = (values: number[]): number => values.reduce((a, b) => a + b, 0);

/** At least 1, so that it can be divided by. */
export const largest = (values: number[]): number => values.reduce((a, b) => Math.max(a, b), 1);

export const bytesTouched = (plan: Plan, step: Step): number =>
  total([...step.inputs, ...step.outputs].map((id) => plan.tensors[id].bytes));

function scaled(value: number, units: string[]): string {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(value) / 3)));
  return `${Number((value / 1000 ** power).toPrecision(3))}${units[power]}`;
}

export const bytesText = (bytes: number): string => scaled(bytes, [' B', ' kB', ' MB', ' GB']);

export const countText = (count: number): string => scaled(count, ['', ' k', ' M', ' G', ' T']);

export const shapeText = ({ type, shape }: Typed): string =>
  `${shape.join('×') || 'scalar'}${type === 'float32' ? '' : ` ${type}`}`;

export const shapesText = (plan: Plan, ids: number[]): string =>
  ids.map((id) => shapeText(plan.tensors[id])).join(', ');
