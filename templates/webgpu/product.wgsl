{{declarations}}

{{window}}

// {{kernel}}: a MatMul or Conv. Each of 8 x 8 threads keeps TALL x WIDE tiles of sums in registers. The workgroup
// goes through the depth, which for a Conv is all its taps' channels, 8 quads at a time: each thread brings one tile
// of a and of b for each of its own into shared memory, from where 8 threads use it.

// By tile, step, row of the tile, and thread: neighbouring threads read neighbouring quads.
var<workgroup> shared_a: array<a_quad, TALL * 256>;
var<workgroup> shared_b: array<a_quad, WIDE * 256>;

fn put_a(at: i32, tile: Tile) {
  shared_a[at] = tile.r0;
  shared_a[at + 8] = tile.r1;
  shared_a[at + 16] = tile.r2;
  shared_a[at + 24] = tile.r3;
}

fn put_b(at: i32, tile: Tile) {
  shared_b[at] = tile.r0;
  shared_b[at + 8] = tile.r1;
  shared_b[at + 16] = tile.r2;
  shared_b[at + 24] = tile.r3;
}

fn get_a(at: i32) -> Tile { return Tile(shared_a[at], shared_a[at + 8], shared_a[at + 16], shared_a[at + 24]); }
fn get_b(at: i32) -> Tile { return Tile(shared_b[at], shared_b[at + 8], shared_b[at + 16], shared_b[at + 24]); }

fn add_row(sum: a_quad, x: a_quad, w: Tile) -> a_quad { return sum + x.x * w.r0 + x.y * w.r1 + x.z * w.r2 + x.w * w.r3; }

fn add_product(sum: Tile, x: Tile, w: Tile) -> Tile {
  return Tile(add_row(sum.r0, x.r0, w), add_row(sum.r1, x.r1, w), add_row(sum.r2, x.r2, w), add_row(sum.r3, x.r3, w));
}

// A step's tap, and its quad among that tap's channels.
fn split_step(step: i32) -> vec2i {
  if (KERNEL_Y * KERNEL_X == 1) { return vec2i(0, step); }
  let tap_quads = (u.depth + 3) >> 2u;
  return vec2i(step / tap_quads, step % tap_quads);
}

fn load_a(rows: vec4i, windows: Windows, step: i32, first: i32) -> Tile {
  let at = split_step(step);
  if (WINDOWED != 0) { return a_tile(find_tap(windows, at.x / KERNEL_X, at.x % KERNEL_X), first + at.y); }
  return Tile(a(rows.x, first + step), a(rows.y, first + step), a(rows.z, first + step), a(rows.w, first + step));
}

fn load_b(step: i32, batch: i32, quad: i32) -> Tile {
  let at = split_step(step);
  let row = (batch + at.x) * u.depth + at.y * 4;
  var tile = Tile(b(row, quad), b(row + 1, quad), b(row + 2, quad), b(row + 3, quad));
  if (RAGGED != 0) {
    // The rows past the matrix meet a's zeros, but may hold NaN.
    let left = u.depth - at.y * 4;
    if (left < 2) { tile.r1 = a_quad(); }
    if (left < 3) { tile.r2 = a_quad(); }
    if (left < 4) { tile.r3 = a_quad(); }
  }
  return tile;
}

@compute @workgroup_size(8, 8)
fn main(place: Place, @builtin(local_invocation_id) thread: vec3u) {
  let workgroup = workgroup_of(place);
  if (workgroup >= u.count) { return; }
  let across = i32(thread.x);
  let down = i32(thread.y);
  let wide_count = (u.group_pitch + 8 * WIDE - 1) / (8 * WIDE);
  let tall_count = (u.batch_rows + 32 * TALL - 1) / (32 * TALL);
  let part = workgroup / (wide_count * tall_count);
  let batch = part / u.groups;
  let group = part % u.groups;
  let row = batch * u.batch_rows + workgroup / wide_count % tall_count * 32 * TALL + down * 4;
  let row_end = (batch + 1) * u.batch_rows;
  let quad = group * u.group_pitch + workgroup % wide_count * 8 * WIDE + across;
  let quad_end = (group + 1) * u.group_pitch;

  let upper_rows = min(row + LANES, vec4i(row_end - 1));
  let lower_rows = min(row + 32 + LANES, vec4i(row_end - 1));
  let upper_windows = windows_of(upper_rows);
  let lower_windows = windows_of(lower_rows);
  let first = group * (u.depth >> 2u);
  let steps = KERNEL_Y * KERNEL_X * ((u.depth + 3) >> 2u);

  var upper_left = Tile();
  var upper_right = Tile();
  var lower_left = Tile();
  var lower_right = Tile();
  for (var start = 0; start < steps; start += 8) {
    if (start + across < steps) {
      put_a(across * 32 + down, load_a(upper_rows, upper_windows, start + across, first));
      if (TALL > 1) { put_a(256 * (TALL - 1) + across * 32 + down, load_a(lower_rows, lower_windows, start + across, first)); }
    }
    if (start + down < steps) {
      put_b(down * 32 + across, load_b(start + down, batch, quad));
      if (WIDE > 1) { put_b(256 * (WIDE - 1) + down * 32 + across, load_b(start + down, batch, quad + 8)); }
    }
    workgroupBarrier();
    for (var at = 0; at < min(steps - start, 8) * 32; at += 32) {
      let upper = get_a(at + down);
      let left = get_b(at + across);
      let right = get_b(256 * (WIDE - 1) + at + across);
      upper_left = add_product(upper_left, upper, left);
      if (WIDE > 1) { upper_right = add_product(upper_right, upper, right); }
      if (TALL > 1) {
        let lower = get_a(256 * (TALL - 1) + at + down);
        lower_left = add_product(lower_left, lower, left);
        if (WIDE > 1) { lower_right = add_product(lower_right, lower, right); }
      }
    }
    workgroupBarrier();
  }

  if (quad < quad_end) {
    store(upper_left, row, row_end, quad);
    if (TALL > 1) { store(lower_left, row + 32, row_end, quad); }
  }
  if (WIDE > 1 && quad + 8 < quad_end) {
    store(upper_right, row, row_end, quad + 8);
    if (TALL > 1) { store(lower_right, row + 32, row_end, quad + 8); }
  }
}
