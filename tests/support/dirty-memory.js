// Importing this fills every new WebAssembly memory of the process with NaN, so that a kernel which relies on zeros
// in its padding lanes, its scratch or the arena gives itself away. As an index, the same bits are far out of range.

const NAN_IN_EVERY_WIDTH = 0x7ff8;
const PAGE = 65536;

WebAssembly.Memory = class extends WebAssembly.Memory {
  constructor(descriptor) {
    super(descriptor);
    // The first page holds the module's own variables, which start as zeros.
    new Uint16Array(this.buffer, PAGE).fill(NAN_IN_EVERY_WIDTH);
  }

  grow(pages) {
    const before = super.grow(pages);
    new Uint16Array(this.buffer, before * PAGE).fill(NAN_IN_EVERY_WIDTH);
    return before;
  }
};
