// What to tell a user whose model is more than WebAssembly can take.

export const USE_NATIVE_BUILD = "Use netkiln's native build for it: see docs/install.md in the package.";

export const COMPILER_CRASHED = `This model may be too large for the npm package's compiler. ${USE_NATIVE_BUILD}`;
