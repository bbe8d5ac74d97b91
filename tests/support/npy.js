/** The bytes of a NumPy file. `descr` is NumPy's name for the type, such as '<f4', and `data` holds the elements' bytes. */
export function npyFile(descr, dims, data, { columnMajor = false } = {}) {
  const shape = dims.length === 1 ? `${dims[0]},` : dims.join(', ');
  const header = `{'descr': '${descr}', 'fortran_order': ${columnMajor ? 'True' : 'False'}, 'shape': (${shape}), }`;
  // 0x76 is the length of the padded header, with which the elements start at byte 128.
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header.padEnd(117)}\n`, 'latin1'), data]);
}
