{{declarations}}

{{window}}

// {{kernel}}: a MatMul or Conv. Each of 8 x 8 threads keeps TALL x WIDE tiles of sums in registers. The workgroup
// goes through the depth, which for a Conv is all its taps' channels, in slabs of two quads: each thread brings a quad
// of a and of b for each of its tiles into shared memory, from where 8 threads use it.
//
// Thin slabs keep shared memory small. WebGPU clears it for every workgroup, and a software adapter compiles that
// store by store.

var<workgroup> shared_a: array<a_quad, TALL * 64>;  // By row, and then quad.
var<workgroup> shared_b: array<a_quad, WIDE * 64>;  // By tile, row, and then quad.

fn tile_of_a(at: i32) -> Tile { return Tile(shared_a[at], shared_a[at + 2], shared_a[at + 4], shared_a[at + 6]); }
fn tile_of_b(at: i32) -> Tile { return Tile(shared_b[at], shared_b[at + 8], shared_b[at + 16], shared_b[at + 24]); }

fn add_row(sum: a_quad, x: a_quad, w: Tile) -> a_quad { return sum + x.x * w.r0 + x.y * w.r1 + x.z * w.r2 + x.w * w.r3; }

fn add_product(sum: Tile, x: Tile, w: Tile) -> Tile {
  return Tile(add_row(sum.r0, x.r0, w), add_row(sum.r1, x.r1, w), add_row(sum.r2, x.r2, w), add_row(sum.r3, x.r3, w));
}

// A place in the depth.
struct Step {
  tap: i32,
  quad: i32,
}

// Without dividing, which GPUs do slowly.
fn after(step: Step) -> Step {
  let ends_tap = (step.quad + 1) * 4 >= u.depth;
  return Step(step.tap + i32(ends_tap), select(step.quad + 1, 0, ends_tap));
}

@compute @workgroup_size(64)
fn main(place: Place, @builtin(local_invocation_index) index: u32) {
  let workgroup = workgroup_of(place);
  if (workgroup >= u.count) { return; }
  let thread = i32(index);
  let wide_count = (u.group_pitch + 8 * WIDE - 1) / (8 * WIDE);
  let tall_count = (u.batch_rows + 32 * TALL - 1) / (32 * TALL);
  let part = workgroup / (wide_count * tall_count);
  let batch = part / u.groups;
  let group = part % u.groups;
  let top = batch * u.batch_rows + workgroup / wide_count % tall_count * 32 * TALL;
  let bottom = (batch + 1) * u.batch_rows;
  let left = group * u.group_pitch + workgroup % wide_count * 8 * WIDE;
  let right = (group + 1) * u.group_pitch;

  // What this thread brings: a slab's first step or its second, of two rows of a and two quads of a row of b.
  let half = thread & 1;
  let a_rows = min(top + (thread >> 1u) + vec4i(0, 32, 0, 0), vec4i(bottom - 1));  // Only x and y are used.
  let windows = windows_of(a_rows);
  let b_lane = thread >> 4u;
  let b_column = (thread >> 1u) & 7;
  var step = Step();
  if (half != 0) { step = after(step); }

  let down = thread >> 3u;
  let across = thread & 7;
  var upper_left = Tile();
  var upper_right = Tile();
  var lower_left = Tile();
  var lower_right = Tile();
  let slabs = (KERNEL_Y * KERNEL_X * ((u.depth + 3) >> 2u) + 1) >> 1u;
  for (var slab = 0; slab <= slabs; slab++) {
    // The next slab is on its way while this one is multiplied. Past the depth, where NaN may lie, it is zeros.
    var next_a = array<a_quad, 2>();
    var next_b = array<a_quad, 2>();
    if (step.tap < KERNEL_Y * KERNEL_X && u.depth > 0) {
      var rows = a_rows;
      if (WINDOWED != 0) { rows = find_tap(windows, step.tap / KERNEL_X, step.tap % KERNEL_X); }
      let quad = group * (u.depth >> 2u) + step.quad;
      next_a[0] = a_or_zero(rows.x, quad);
      if (TALL > 1) { next_a[1] = a_or_zero(rows.y, quad); }
      let channel = step.quad * 4 + b_lane;
      if (channel < u.depth) {
        // b has a matrix for each batch of a MatMul, or for each tap of a Conv.
        let row = (batch + step.tap) * u.depth + channel;
        next_b[0] = b(row, left + b_column);
        if (WIDE > 1) { next_b[1] = b(row, left + b_column + 8); }
      }
    }
    step = after(after(step));

    for (var k = 0; k < 2 && slab > 0; k++) {
      let a_upper = tile_of_a(down * 8 + k);
      let b_left = tile_of_b(k * 32 + across);
      let b_right = tile_of_b(64 * (WIDE - 1) + k * 32 + across);
      upper_left = add_product(upper_left, a_upper, b_left);
      if (WIDE > 1) { upper_right = add_product(upper_right, a_upper, b_right); }
      if (TALL > 1) {
        let a_lower = tile_of_a(64 * (TALL - 1) + down * 8 + k);
        lower_left = add_product(lower_left, a_lower, b_left);
        if (WIDE > 1) { lower_right = add_product(lower_right, a_lower, b_right); }
      }
    }
    if (slab == slabs) { break; }

    workgroupBarrier();
    let b_at = half * 32 + b_lane * 8 + b_column;
    shared_a[thread] = next_a[0];
    shared_b[b_at] = next_b[0];
    if (TALL > 1) { shared_a[64 * (TALL - 1) + thread] = next_a[1]; }
    if (WIDE > 1) { shared_b[64 * (WIDE - 1) + b_at] = next_b[1]; }
    workgroupBarrier();
  }

  let row = top + down * 4;
  let quad = left + across;
  if (quad < right) {
    store(upper_left, row, bottom, quad);
    if (TALL > 1) { store(lower_left, row + 32, bottom, quad); }
  }
  if (WIDE > 1 && quad + 8 < right) {
    store(upper_right, row, bottom, quad + 8);
    if (TALL > 1) { store(lower_right, row + 32, bottom, quad + 8); }
  }
}
