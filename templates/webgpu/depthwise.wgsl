{{declarations}}

{{window}}

// {{kernel}}: each thread computes four channels of four pixels, which share each load of the weights.

@compute @workgroup_size(64)
fn main(place: Place, @builtin(local_invocation_index) thread: u32) {
  let position = workgroup_of(place) * 64 + i32(thread);
  let row = position / u.pitch * 4;
  let quad = position % u.pitch;
  if (row >= u.rows) { return; }

  let windows = windows_of(min(row + LANES, vec4i(u.rows - 1)));
  var sum = Tile();
  for (var down = 0; down < KERNEL_Y; down++) {
    for (var across = 0; across < KERNEL_X; across++) {
      let x = a_tile(find_tap(windows, down, across), quad);
      let w = b(down * KERNEL_X + across, quad);
      sum = Tile(sum.r0 + x.r0 * w, sum.r1 + x.r1 * w, sum.r2 + x.r2 * w, sum.r3 + x.r3 * w);
    }
  }
  store(sum, row, u.rows, quad);
}
