{{declarations}}

{{window}}

// {{kernel}}: four channels of four pixels, which share each fetch of the weights.

void main() {
  int position = POSITION;
  if (position >= u.count) discard;
  int line = position / u.pitch;
  int quad = position - line * u.pitch;
  ivec4 rows = min(line * 4 + LANES, u.rows - 1);

  Windows windows = windows_of(rows);
  Tile sum = empty_tile();
  for (int down = 0; down < KERNEL_Y; ++down) {
    for (int across = 0; across < KERNEL_X; ++across) {
      ivec4 from;
      ivec4 inside = find_tap(windows, down, across, from);
      a_quad w = b(down * KERNEL_X + across, quad);
      add_where(inside, sum, Tile(a(from.x, quad) * w, a(from.y, quad) * w, a(from.z, quad) * w, a(from.w, quad) * w));
    }
  }
  store(sum, rows, quad);
}
