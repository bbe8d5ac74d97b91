// A rule takes the draft and a value, adds nodes that read it, and returns their results. These keep the shape.

import { TYPE_CODES } from '../../support/test-data.js';
import { INEXACT, isExact, isFloat, needs } from '../draft.js';

const BOUNDED = ['Sigmoid', 'Tanh', 'Erf', 'Sin', 'Cos', 'Atan', 'Softsign', 'HardSigmoid'];
const RAMPS = ['Elu', 'Selu', 'Softplus', 'HardSwish', 'Gelu', 'Mish', 'Asinh'];

const isNumber = (x) => x.type !== 'bool';
const isSigned = (x) => isNumber(x) && !x.type.startsWith('u');
/** Narrow integers wrap, and may then have any of their values. */
const wrapping = (x, scale) => (/int8/.test(x.type) ? 255 : scale);

export function activation(g, x) {
  needs(isFloat(x));
  const number = (value) => (g.chance(0.8) ? g.scalar(value, x.type) : undefined);
  return g.pick([
    () => g.node('Relu', [x]),
    () => g.node('Clip', [x, number(-0.25), number(0.75)], { bits: Math.max(x.bits, 2) }),
    () => g.node('LeakyRelu', [x], { bits: x.bits + 2 }, { alpha: 0.25 }),
    () => g.node('PRelu', [x, g.partnerOf(x)], { ...INEXACT, scale: 4 * x.scale }),
    () => g.node(g.pick(BOUNDED), [x], { ...INEXACT, scale: 1 }),
    () => g.node(g.pick(RAMPS), [x], { ...INEXACT, scale: x.scale + 0.5 }),
    () => g.node('Mul', [x, g.node('Sigmoid', [x])], INEXACT),
  ])();
}

export function sign(g, x) {
  needs(isSigned(x));
  return g.node(g.pick(['Abs', 'Neg', 'Identity']), [x]);
}

export function withLimitedDomain(g, x) {
  needs(isFloat(x));
  const number = (value) => g.scalar(value, x.type);
  const result = { ...INEXACT, scale: 3 };
  if (g.chance(0.4)) {
    const small = g.node('Mul', [g.node('Tanh', [x]), number(0.75)]);
    return g.node(g.pick(['Exp', 'Asin', 'Acos', 'Atanh', 'Tan', 'Sinh', 'Cosh']), [small], result);
  }
  const positive = g.node('Add', [g.node('Abs', [x]), number(0.5)]);
  return g.pick([
    () => g.node(g.pick(['Log', 'Sqrt', 'Reciprocal']), [positive], result),
    () => g.node('Pow', [positive, number(g.pick([0.5, -1, 0.75, 0]))], result),
    () => g.node('Pow', [x, number(g.pick([2, 3]))], { ...INEXACT, scale: Math.max(x.scale, 1) ** 3 }),
    () => g.node('Div', [g.valueLike(x), positive], { ...INEXACT, scale: 4 }),
  ])();
}

export function step(g, x) {
  needs(isFloat(x) && isExact(x));
  if (g.chance(0.2)) return g.node('ThresholdedRelu', [x], {}, { alpha: 0.25 });
  return g.node(g.pick(['Floor', 'Ceil', 'Round', 'Sign']), [x], { bits: 0, scale: x.scale + 1 });
}

export function arithmetic(g, x) {
  needs(isNumber(x));
  const y = g.partnerOf(x);
  const wide = isFloat(x) || isSigned(x) || x.type === 'uint8';
  const op = g.pick(['Add', 'Add', 'Mul', 'Mul', 'Min', 'Max', wide ? 'Sub' : 'Add']);
  const scale = { Mul: x.scale * y.scale, Min: Math.max(x.scale, y.scale), Max: Math.max(x.scale, y.scale) }[op];
  const bits = op === 'Mul' ? x.bits + y.bits : Math.max(x.bits, y.bits);
  return g.node(op, g.shuffled([x, y]), { ...x, bits, scale: wrapping(x, scale ?? x.scale + y.scale) });
}

/** One number and the same few values again and again, so that a part of a formula looks like another. */
export function repetition(g, x) {
  needs(isFloat(x));
  const number = g.scalar(0.5, x.type);
  const made = [x];
  for (let count = g.between(2, 4); count > 0; --count) {
    const y = g.pick(made.slice(-2));
    const op = g.pick(['Mul', 'Mul', 'Add', 'Sub', 'Max']);
    const other = op === 'Mul' || g.chance(0.5) ? number : g.pick(made);
    made.push(g.node(op, [y, other], { scale: y.scale + other.scale, bits: Math.max(y.bits, other.bits) + 1 }));
  }
  return g.node('Add', [made.at(-1), made[1]], {
    scale: made.at(-1).scale + made[1].scale,
    bits: Math.max(made.at(-1).bits, made[1].bits),
  });
}

/** A few operations that can become part of the kernel that makes `x`. */
export function withEpilogue(g, x) {
  let y = x;
  for (let count = g.between(0, 3); count > 0; --count)
    y = g.pick([arithmetic, arithmetic, activation, repetition])(g, g.tamed(y));
  return y;
}

export function variadic(g, x) {
  needs(isFloat(x));
  const operands = [x, ...g.list(g.between(0, 7), () => g.partnerOf(x))];
  const scale = operands.reduce((sum, operand) => sum + operand.scale, 0);
  return g.node(g.pick(['Sum', 'Mean', 'Max']), operands, { ...INEXACT, scale });
}

export function division(g, x) {
  needs(isNumber(x));
  const choices = isSigned(x) ? [-3, -2, 2, 3, 5] : [1, 2, 3, 5];
  const divisor = g.constant(g.chance(0.5) ? [] : x.dims.slice(-1), x.type, 5, () => g.pick(choices));
  if (g.chance(0.6)) return g.node('Div', [x, divisor], isFloat(x) ? INEXACT : {});
  needs(isExact(x));
  return g.node('Mod', [x, divisor], { scale: 5 }, { fmod: isFloat(x) ? 1 : g.flag() });
}

export function bitwise(g, x) {
  needs(isNumber(x) && !isFloat(x));
  if (x.type === 'uint8' && g.chance(0.5)) {
    const count = g.scalar(g.between(0, 7), x.type);
    return g.node('BitShift', [x, count], { scale: 255 }, { direction: g.pick(['LEFT', 'RIGHT']) });
  }
  const y = g.partnerOf(x);
  const scale = wrapping(x, 2 * Math.max(x.scale, y.scale));
  return g.node(g.pick(['BitwiseAnd', 'BitwiseOr', 'BitwiseXor']), [x, y], { scale });
}

export function logic(g, x) {
  if (x.type === 'bool') {
    return g.chance(0.3) ? g.node('Not', [x]) : g.node(g.pick(['And', 'Or', 'Xor', 'Equal']), [x, g.partnerOf(x)]);
  }
  const y = g.partnerOf(x);
  needs(isExact(x) && isExact(y));
  const op = g.pick(['Less', 'Greater', 'Equal', 'LessOrEqual', 'GreaterOrEqual']);
  return g.node(op, [x, y], { type: 'bool', bits: 0, scale: 1 });
}

export function where(g, x) {
  const condition = x.type === 'bool' ? x : g.partnerOf(x, 'bool');
  const first = x.type === 'bool' ? g.partnerOf(x, 'float32') : x;
  const second = g.partnerOf(x, first.type);
  const [scale, bits] = ['scale', 'bits'].map((key) => Math.max(first[key], second[key]));
  return g.node('Where', [condition, ...g.shuffled([first, second])], { type: first.type, dims: x.dims, scale, bits });
}

export const castTo = (g, x, type, result) => g.node('Cast', [x], { type, ...result }, { to: TYPE_CODES[type] });

export function cast(g, x) {
  const usual = ['float32', 'float32', 'float16', 'int32', 'int64', 'bool', 'uint8', 'int8'];
  const type = g.pick(g.portable ? usual : [...usual, 'float64', 'int16', 'uint32']);
  if (type === 'float32' && x.type !== 'float32') return castTo(g, x, type);
  needs(isExact(x));
  if (type === 'float16') return castTo(g, castTo(g, x, type), 'float32');
  if (type === 'float64') return castTo(g, x, type);
  // ONNX leaves open what a negative float becomes as an unsigned integer.
  const source = type.startsWith('u') && isSigned(x) ? g.node('Max', [x, g.scalar(0, x.type)]) : x;
  return castTo(g, source, type, { bits: 0, scale: type === 'bool' ? 1 : x.scale });
}

export function quantize(g, x) {
  needs(x.type === 'float32' && isExact(x));
  const type = g.pick(['uint8', 'int8']);
  const operands = [g.scalar(1 / 16), g.scalar(type === 'uint8' ? 120 : -3, type)];
  const steps = g.node('QuantizeLinear', [x, ...operands], { type, bits: 0, scale: 255 });
  return g.chance(0.5) ? steps : g.node('DequantizeLinear', [steps, ...operands], { ...x, bits: 4 });
}
