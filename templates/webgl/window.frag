// Plain variables throughout: many Adreno drivers keep a struct's members in 16 bits, whatever their precision.

// Where the windows of four output pixels start in the input.
ivec4 window_image;  // The first line of each one's image.
ivec4 window_top;
ivec4 window_left;

void place_windows(ivec4 rows) {
  ivec4 line = rows / u.output_x;
  ivec4 image = line / u.output_y;
  window_image = image * u.input_y;
  window_top = (line - image * u.output_y) * u.stride_y - u.pad_y;
  window_left = (rows - line * u.output_x) * u.stride_x - u.pad_x;
}

// Whether each window's tap lies inside the input. `rows` takes the rows to read, which are 0 where it doesn't.
ivec4 find_tap(int down, int across, out ivec4 rows) {
  ivec4 line = window_top + down * u.dilation_y;
  ivec4 column = window_left + across * u.dilation_x;
  ivec4 inside = ivec4(lessThan(uvec4(line), uvec4(u.input_y))) & ivec4(lessThan(uvec4(column), uvec4(u.input_x)));
  rows = ((window_image + line) * u.input_x + column) * inside;
  return inside;
}

// One quad of four rows: the sums, and a part of them.
a_quad sum0 = a_quad(0), sum1 = a_quad(0), sum2 = a_quad(0), sum3 = a_quad(0);
a_quad part0, part1, part2, part3;

void add_part_where(ivec4 counts) {
  if (counts.x != 0) sum0 += part0;
  if (counts.y != 0) sum1 += part1;
  if (counts.z != 0) sum2 += part2;
  if (counts.w != 0) sum3 += part3;
}

layout(location = 0) out y_quad result0;
layout(location = 1) out y_quad result1;
layout(location = 2) out y_quad result2;
layout(location = 3) out y_quad result3;

void store(ivec4 rows, int quad) {
  result0 = finish(rows.x, quad, sum0);
  result1 = finish(rows.y, quad, sum1);
  result2 = finish(rows.z, quad, sum2);
  result3 = finish(rows.w, quad, sum3);
}
