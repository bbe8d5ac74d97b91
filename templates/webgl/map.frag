{{declarations}}

// {{kernel}}: one quad of a formula.

out y_quad result;

void main() {
  int position = POSITION;
  if (position < u.first || position >= u.first + u.quads) discard;
  int row = position / u.pitch;
  result = element(row, position - row * u.pitch);
}
