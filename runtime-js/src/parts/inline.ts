// A worklet has no atob.
FOLDER.decodeBase64 = (text, length) => {
  const digits = new Uint8Array(128);
  for (let i = 0; i < 64; i++) {
    digits['ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'.charCodeAt(i)] = i;
  }
  const bytes = new Uint8Array(length);
  for (let from = 0, to = 0; to < length; ) {
    let group = 0;
    for (let i = 0; i < 4; i++) group = (group << 6) | digits[text.charCodeAt(from++)];
    bytes[to++] = group >> 16;
    bytes[to++] = group >> 8;
    bytes[to++] = group;
  }
  return bytes;
};
