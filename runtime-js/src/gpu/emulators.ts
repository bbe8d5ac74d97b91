/** The names of software GPUs: Chromium's, Mesa's and Windows's. */
export const EMULATORS = /swiftshader|llvmpipe|lavapipe|softpipe|basic render|software/i;
