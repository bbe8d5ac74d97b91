// A size is a number, or where it is dynamic, a list with its value in each of a graph's runs.

export const RUNS = 3;

export const isStatic = (size) => typeof size === 'number';
export const inRun = (size, run) => (isStatic(size) ? size : size[run]);
export const dimsInRun = (dims, run) => dims.map((size) => inRun(size, run));
export const perRun = (compute) => Array.from({ length: RUNS }, (_, run) => compute(run));

/** Arithmetic on sizes, run by run. */
export function lifted(compute, ...sizes) {
  return sizes.every(isStatic) ? compute(...sizes) : perRun((run) => compute(...dimsInRun(sizes, run)));
}

export const product = (sizes) => lifted((...values) => values.reduce((a, b) => a * b, 1), ...sizes);
export const least = (size) => Math.min(...[size].flat());
export const most = (size) => Math.max(...[size].flat());
export const same = (a, b) => String(a) === String(b);
export const isEverEmpty = (value) => least(product(value.dims)) === 0;
export const axesOf = (value) => value.dims.map((_, axis) => axis);
