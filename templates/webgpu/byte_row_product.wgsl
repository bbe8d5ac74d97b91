{{declarations}}
{{by_rows}}

// {{kernel}}: each row of a by itself times a matrix of bytes. A word of words() has four of one column.
fn dot_of_bytes(p: i32, q: u32) -> i32 {
  [packed-dot] return dot4I8Packed(u32(p), q);
  [!packed-dot] const UP = vec4u(24, 16, 8, 0);
  [!packed-dot] return dot((vec4i(p) << UP) >> vec4u(24), (vec4i(i32(q)) << UP) >> vec4u(24));
}

fn dots_with(words: vec4i, x: vec4i) -> vec4i {
  let bytes = vec4u(x & vec4i(255));
  let q = bytes.x | (bytes.y << 8) | (bytes.z << 16) | (bytes.w << 24);
  return vec4i(dot_of_bytes(words.x, q), dot_of_bytes(words.y, q), dot_of_bytes(words.z, q), dot_of_bytes(words.w, q));
}

// Quantised activations less their zero point have 9 bits, so each is taken as two signed bytes.
fn quad_product(elements: vec4i, at: i32, quad: i32) -> vec4i {
  let x = select(vec4i(), elements, at * 4 + LANES < vec4i(u.depth));
  let own = words(at, quad);
  return dots_with(own, (x + 128) >> vec4u(8)) * 256 + dots_with(own, x) - zero_points(0, quad) * (x.x + x.y + x.z + x.w);
}

fn step_product(step: i32, quad: i32) -> vec4i {
  return quad_product(earlier, step * 2, quad) + quad_product(later, step * 2 + 1, quad);
}
