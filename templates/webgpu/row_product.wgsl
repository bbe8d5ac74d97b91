{{declarations}}
{{by_rows}}

// {{kernel}}: each row of a by itself times a matrix, whose elements a formula decodes.
