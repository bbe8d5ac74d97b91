{{declarations}}

{{window}}

// {{kernel}}: one quad of four rows of a MatMul or Conv, which takes 8 fetches for every 64 multiply-adds.

#ifndef b_quad
// Packed weights are no texture, but the function b that decodes them.
ivec2 b_row(int row) { return ivec2(0, row); }
a_quad b_at(ivec2 start, int quad) { return b(start.y, quad); }
#endif

// Makes the part: four rows of a, from quad `first` on, times a column of quads of b from row `top` on.
void multiply(ivec4 rows, int first, int top, int quad) {
  ivec2 a0 = a_row(rows.x), a1 = a_row(rows.y), a2 = a_row(rows.z), a3 = a_row(rows.w);
  ivec2 b0 = b_row(top), b1 = b_row(top + 1), b2 = b_row(top + 2), b3 = b_row(top + 3);
  int four_rows = b_row(4).x;
  part0 = part1 = part2 = part3 = a_quad(0);
  for (int left = u.depth; left > 0; left -= 4) {
    a_quad w0 = b_at(b0, quad), w1 = b_at(b1, quad), w2 = b_at(b2, quad), w3 = b_at(b3, quad);
    if (RAGGED != 0) {
      // The rows past the matrix meet a's zeros, but may hold NaN.
      if (left < 2) w1 = a_quad(0);
      if (left < 3) w2 = a_quad(0);
      if (left < 4) w3 = a_quad(0);
    }
    a_quad x0 = a_at(a0, first), x1 = a_at(a1, first), x2 = a_at(a2, first), x3 = a_at(a3, first);
    part0 += x0.x * w0 + x0.y * w1 + x0.z * w2 + x0.w * w3;
    part1 += x1.x * w0 + x1.y * w1 + x1.z * w2 + x1.w * w3;
    part2 += x2.x * w0 + x2.y * w1 + x2.z * w2 + x2.w * w3;
    part3 += x3.x * w0 + x3.y * w1 + x3.z * w2 + x3.w * w3;
    first += 1;
#ifdef b_quad
    quad += four_rows;
#else
    b0.y += 4, b1.y += 4, b2.y += 4, b3.y += 4;
#endif
  }
}

void main() {
  int position = POSITION;
  if (position >= u.count) discard;
  int line = position / u.pitch;
  int quad = position - line * u.pitch;
  ivec4 rows = min(line * 4 + LANES, u.rows - 1);
  int first = quad / u.group_pitch * (u.depth >> 2);

  if (WINDOWED != 0) {
    place_windows(rows);
    for (int tap = 0; tap < KERNEL_Y * KERNEL_X; ++tap) {
      ivec4 sources;
      ivec4 inside = find_tap(tap / KERNEL_X, tap % KERNEL_X, sources);
      multiply(sources, first, tap * u.depth, quad);
      add_part_where(inside);
    }
  } else if (BATCHED != 0) {
    // The four rows seldom belong to more than one matrix.
    ivec4 batches = rows / u.batch_rows;
    for (int batch = batches.x; batch <= batches.w; ++batch) {
      multiply(rows, first, batch * u.depth, quad);
      add_part_where(ivec4(equal(batches, ivec4(batch))));
    }
  } else {
    multiply(rows, first, 0, quad);
    add_part_where(ivec4(1));
  }
  store(rows, quad);
}
