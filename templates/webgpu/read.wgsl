alias {{name}}_quad = {{quad}};
@group(0) @binding({{binding}}) var<storage, read> {{name}}_quads: array<{{quad}}>;
// Spare lanes and threads ask for quads that don't exist, and WGSL lets a shader stop at such a read.
fn {{name}}(row: i32, quad: i32) -> {{quad}} {
  return {{name}}_quads[min(u32(row * u.{{name}}_pitch + quad), arrayLength(&{{name}}_quads) - 1)];
}
