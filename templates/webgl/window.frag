// Where the windows of four output pixels start in the input.
struct Windows {
  ivec4 image;  // The first line of each one's image.
  ivec4 top;
  ivec4 left;
};

Windows windows_of(ivec4 rows) {
  ivec4 line = rows / u.output_x;
  ivec4 image = line / u.output_y;
  return Windows(image * u.input_y, (line - image * u.output_y) * u.stride_y - u.pad_y,
                 (rows - line * u.output_x) * u.stride_x - u.pad_x);
}

// Whether each window's tap lies inside the input. `rows` takes the rows to read, which are 0 where it doesn't.
ivec4 find_tap(Windows windows, int down, int across, out ivec4 rows) {
  ivec4 line = windows.top + down * u.dilation_y;
  ivec4 column = windows.left + across * u.dilation_x;
  ivec4 inside = ivec4(lessThan(uvec4(line), uvec4(u.input_y))) & ivec4(lessThan(uvec4(column), uvec4(u.input_x)));
  rows = ((windows.image + line) * u.input_x + column) * inside;
  return inside;
}

// One quad of four rows.
struct Tile {
  a_quad r0, r1, r2, r3;
};

Tile empty_tile() { return Tile(a_quad(0), a_quad(0), a_quad(0), a_quad(0)); }

void add_where(ivec4 counts, inout Tile sum, Tile part) {
  if (counts.x != 0) sum.r0 += part.r0;
  if (counts.y != 0) sum.r1 += part.r1;
  if (counts.z != 0) sum.r2 += part.r2;
  if (counts.w != 0) sum.r3 += part.r3;
}

layout(location = 0) out y_quad result0;
layout(location = 1) out y_quad result1;
layout(location = 2) out y_quad result2;
layout(location = 3) out y_quad result3;

void store(Tile sum, ivec4 rows, int quad) {
  result0 = finish(rows.x, quad, sum.r0);
  result1 = finish(rows.y, quad, sum.r1);
  result2 = finish(rows.z, quad, sum.r2);
  result3 = finish(rows.w, quad, sum.r3);
}
