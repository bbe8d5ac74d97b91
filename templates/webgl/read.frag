// Texels wrap at the tensor's width. With 2 layer bits, row r lies in layer r % 4.
#define {{name}}_quad {{quad}}
uniform highp SAMPLER_{{quad}} texture_{{binding}};
// A row's first texel, and its layer.
ivec2 {{name}}_row(int row) {
  int line = row >> u.{{name}}_layer_bits;
  return ivec2(line * u.{{name}}_pitch, row - (line << u.{{name}}_layer_bits));
}
{{quad}} {{name}}_at(ivec2 start, int quad) {
  int texel = start.x + quad;
  int line = texel >> u.{{name}}_width_bits;
  return texelFetch(texture_{{binding}}, ivec3(texel - (line << u.{{name}}_width_bits), line, start.y), 0);
}
{{quad}} {{name}}(int row, int quad) { return {{name}}_at({{name}}_row(row), quad); }
