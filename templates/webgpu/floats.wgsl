// A driver may assume that no float is infinite or NaN, so these go by the bits.
const INFINITY = 0x7f800000u;
fn magnitude_bits(x: vec4f) -> vec4u { return bitcast<vec4u>(x) & vec4u(0x7fffffffu); }
fn is_nan(x: vec4f) -> vec4<bool> { return magnitude_bits(x) > vec4u(INFINITY); }
fn is_finite(x: vec4f) -> vec4<bool> { return magnitude_bits(x) < vec4u(INFINITY); }
fn not_a_number() -> vec4f { return vec4f(from_bits(0x7fc00000u)); }

// Integers that compare as the floats do, with NaN above all. No float has 0.
fn rank_of(x: vec4f) -> vec4u {
  let bits = bitcast<vec4u>(x);
  return select(bits | vec4u(0x80000000u), ~bits, (bits >= vec4u(0x80000000u)) & !is_nan(x));
}
fn from_rank(rank: vec4u) -> vec4f {
  return bitcast<vec4f>(select(~rank, rank & vec4u(0x7fffffffu), rank >= vec4u(0x80000000u)));
}

// exp(x - peak) for a finite peak that is at least x, and 0 for minus infinity.
fn share_of(x: vec4f, peak: vec4f) -> vec4f {
  let below = select(peak, x, is_finite(x)) * 0.5 - peak * 0.5;
  return select(exp(max(below, vec4f(-43.5)) * 2), vec4f(), !is_finite(x) | (below < vec4f(-43.5)));
}
