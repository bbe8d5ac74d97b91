alias {{name}}_quad = {{quad}};
@group(0) @binding({{binding}}) var<storage, read> {{name}}_quads: array<{{quad}}>;
fn {{name}}(row: i32, quad: i32) -> {{quad}} { return {{name}}_quads[row * u.{{name}}_pitch + quad]; }
