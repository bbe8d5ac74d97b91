{{declarations}}
{{by_rows}}

// {{kernel}}: each row of a by itself times a matrix, whose elements a formula decodes.
fn argument(position: i32, step: i32, quad: i32) -> a_quad {
  return a_quad(select(earlier, later, position >= 4)[position & 3]);
}
