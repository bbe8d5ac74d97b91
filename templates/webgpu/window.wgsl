// Where the windows of four output pixels start in the input.
struct Windows {
  image: vec4i,  // The first line of each one's image.
  top: vec4i,
  left: vec4i,
}

fn windows_of(rows: vec4i) -> Windows {
  let line = rows / u.output_x;
  let image = line / u.output_y;
  return Windows(image * u.input_y, (line - image * u.output_y) * u.stride_y - u.pad_y,
                 (rows - line * u.output_x) * u.stride_x - u.pad_x);
}

// The input's row under each window's tap, or -1 in the padding.
fn find_tap(windows: Windows, down: i32, across: i32) -> vec4i {
  let line = windows.top + down * u.dilation_y;
  let column = windows.left + across * u.dilation_x;
  let inside = (vec4u(line) < vec4u(u32(u.input_y))) & (vec4u(column) < vec4u(u32(u.input_x)));
  return select(vec4i(-1), (windows.image + line) * u.input_x + column, inside);
}

// One quad of four rows.
struct Tile {
  r0: a_quad,
  r1: a_quad,
  r2: a_quad,
  r3: a_quad,
}

fn a_or_zero(row: i32, quad: i32) -> a_quad { return select(a(max(row, 0), quad), a_quad(), row < 0); }

// Zeros for negative rows.
fn a_tile(rows: vec4i, quad: i32) -> Tile {
  return Tile(a_or_zero(rows.x, quad), a_or_zero(rows.y, quad), a_or_zero(rows.z, quad), a_or_zero(rows.w, quad));
}

// Writes the rows from `row` on that come before `end`.
fn store(sum: Tile, row: i32, end: i32, quad: i32) {
  let at = row * u.pitch + quad;
  if (row < end) { y[at] = finish(row, quad, sum.r0); }
  if (row + 1 < end) { y[at + u.pitch] = finish(row + 1, quad, sum.r1); }
  if (row + 2 < end) { y[at + 2 * u.pitch] = finish(row + 2, quad, sum.r2); }
  if (row + 3 < end) { y[at + 3 * u.pitch] = finish(row + 3, quad, sum.r3); }
}
