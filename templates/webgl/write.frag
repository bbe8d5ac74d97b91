#define {{name}}_quad {{quad}}
