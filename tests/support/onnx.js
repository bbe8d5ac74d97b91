// Writes small ONNX files, field by field. The numbers are those of onnx.proto.

import protobuf from 'protobufjs';

/** Each field is `[number, value]`, and a value is an integer, a string or bytes. */
function message(...fields) {
  const writer = protobuf.Writer.create();
  for (const [number, value] of fields) {
    if (typeof value === 'number') writer.uint32(number << 3).int64(value);
    else writer.uint32((number << 3) | 2).bytes(typeof value === 'string' ? Buffer.from(value) : value);
  }
  return writer.finish();
}

const [FLOAT, INT64] = [1, 7];
const each = (number, values) => values.map((value) => [number, value]);

export const floatBytes = (values) => Buffer.from(Float32Array.from(values).buffer);

/** `content` is the values, or the name of the file that holds them. */
export function tensor(name, dims, content) {
  const header = [...each(1, dims), [2, FLOAT], [8, name]];
  if (typeof content !== 'string') return message(...header, [9, floatBytes(content)]);
  return message(...header, [13, message([1, 'location'], [2, content])], [14, 1]);
}

export const longs = (name, dims, values) => message(...each(1, dims), [2, INT64], [8, name], ...each(7, values));

/** A port is its dims if it is float32, and else `{ type, dims }` with ONNX's number for the type. */
function port([name, described]) {
  const { type = FLOAT, dims = described } = described;
  const sizes = dims.map((size) => message([typeof size === 'string' ? 2 : 1, size]));
  return message([1, name], [2, message([1, message([1, type], [2, message(...each(1, sizes))])])]);
}

export const intAttribute = (name, value) => message([1, name], [3, value], [20, 2]);
export const intsAttribute = (name, values) => message([1, name], ...each(8, values), [20, 7]);
export const tensorAttribute = (name, value) => message([1, name], [5, value], [20, 4]);
export const graphAttribute = (name, value) => message([1, name], [6, value], [20, 5]);

export const node = (op, inputs, output, ...attributes) =>
  message(...each(1, inputs), [2, output], [4, op], ...each(5, attributes));

/** `inputs` and `outputs` have the dims by name. */
export const graph = ({ nodes, constants = [], inputs = {}, outputs }) =>
  message(
    ...each(1, nodes),
    [2, 'graph'],
    ...each(5, constants),
    ...each(11, Object.entries(inputs).map(port)),
    ...each(12, Object.entries(outputs).map(port)),
  );

export const model = (parts) => message([1, 10], [7, graph(parts)], [8, message([2, 21])]);

/** y = x * factors, which are two values or the name of their file. */
export const scaling = (factors, { op = 'Mul', output = 'y' } = {}) =>
  model({
    inputs: { x: ['rows', 2] },
    constants: [tensor('factors', [2], factors)],
    nodes: [node(op, ['x', 'factors'], output)],
    outputs: { [output]: ['rows', 2] },
  });

/** y = x · w0 · w1 ..., for an x of [1, width]. Each of the square `matrices` is its values or the name of their file. */
export function denseModel(width, matrices) {
  const value = (k) => (k === 0 ? 'x' : k === matrices.length ? 'y' : `h${k}`);
  return model({
    inputs: { x: [1, width] },
    constants: matrices.map((matrix, k) => tensor(`w${k}`, [width, width], matrix)),
    nodes: matrices.map((_, k) => node('MatMul', [value(k), `w${k}`], value(k + 1))),
    outputs: { y: [1, width] },
  });
}
