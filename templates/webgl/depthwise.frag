{{declarations}}

{{window}}

// {{kernel}}: four channels of four pixels, which share each fetch of the weights.

void main() {
  int position = POSITION;
  if (position >= u.count) discard;
  int line = position / u.pitch;
  int quad = position - line * u.pitch;
  ivec4 rows = min(line * 4 + LANES, u.rows - 1);

  place_windows(rows);
  for (int down = 0; down < KERNEL_Y; ++down) {
    for (int across = 0; across < KERNEL_X; ++across) {
      ivec4 from;
      ivec4 inside = find_tap(down, across, from);
      a_quad w = b(down * KERNEL_X + across, quad);
      part0 = a(from.x, quad) * w;
      part1 = a(from.y, quad) * w;
      part2 = a(from.z, quad) * w;
      part3 = a(from.w, quad) * w;
      add_part_where(inside);
    }
  }
  store(rows, quad);
}
