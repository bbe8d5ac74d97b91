// Cases of one node, with their values written out.

const isList = Array.isArray;
const dimsOf = (values) => (isList(values) ? [values.length, ...(values.length ? dimsOf(values[0]) : [])] : []);

/** A tensor from a number or nested arrays. `dims` reshapes it. */
export const of = (type, values, dims = dimsOf(values)) => ({ type, dims, data: [values].flat(Infinity) });
export const floats = (values, dims) => of('float32', values, dims);
export const longs = (values, dims) => of('int64', values, dims);
/** 1, 2, 3 and so on. */
export function counting(...dims) {
  const length = dims.reduce((a, b) => a * b, 1);
  return floats(
    Array.from({ length }, (_, k) => k + 1),
    dims,
  );
}

/** Marks an operand as a constant. Others are fed, and null skips one. */
export const known = (tensor) => ({ ...tensor, known: true });
export const list = (...values) => known(longs(values));

/** `outputs` is one tensor or a list. `options` may hold the `opset`, and any other key of a case. */
export function example(name, op, attributes, operands, outputs, { opset = 21, ...options } = {}) {
  const inputs = operands.map((operand, k) => (operand ? `x${k}` : ''));
  const feeds = {};
  const constants = [];
  for (const [k, operand] of operands.entries()) {
    if (operand?.known) constants.push({ name: inputs[k], type: operand.type, dims: operand.dims, data: operand.data });
    else if (operand) feeds[inputs[k]] = operand;
  }
  const expected = Object.fromEntries([outputs].flat().map((output, k) => [`y${k}`, output]));
  const nodes = [{ op, attributes, inputs, outputs: Object.keys(expected) }];
  return { name: `${op} ${name}`, graph: { opset, constants, nodes }, runs: [{ feeds, expected }], ...options };
}
