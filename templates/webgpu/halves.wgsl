[shader-f16] enable f16;

// The floats that these bits of float16 stand for.
fn from_half(half: vec4i) -> vec4f {
  let bits = vec4u(half);
  [shader-f16] return vec4f(bitcast<vec4h>(bits.xz | (bits.yw << vec2u(16))));
  [!shader-f16] let size = bits & vec4u(0x7fff);
  [!shader-f16] let normal = (size << vec4u(13)) + select(vec4u(224 << 23), vec4u(112 << 23), size < vec4u(0x7c00));
  [!shader-f16] let widened = select(normal, bitcast<vec4u>(vec4f(size) * 0x1p-24f), size < vec4u(0x400));
  [!shader-f16] return bitcast<vec4f>(widened | ((bits ^ size) << vec4u(16)));
}
