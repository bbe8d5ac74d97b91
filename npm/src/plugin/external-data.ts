// Finds the files that an ONNX message names, without decoding its weights.

type Kind = 'model' | 'function' | 'graph' | 'node' | 'attribute' | 'sparse' | 'tensor' | 'entry';

/** By field number in onnx.proto, every way that leads from a model to a tensor's `external_data`. */
const CHILDREN: Record<Kind, Record<number, Kind>> = {
  model: { 7: 'graph', 25: 'function' },
  function: { 7: 'node', 11: 'attribute' },
  graph: { 1: 'node', 5: 'tensor', 15: 'sparse' },
  node: { 5: 'attribute' },
  attribute: { 5: 'tensor', 6: 'graph', 10: 'tensor', 11: 'graph', 22: 'sparse', 23: 'sparse' },
  sparse: { 1: 'tensor', 2: 'tensor' },
  tensor: { 13: 'entry' },
  entry: {},
};

const WIRE = { varint: 0, fixed64: 1, bytes: 2, groupStart: 3, groupEnd: 4, fixed32: 5 };

/** The number and content of each field that holds a message or a string. */
function* fieldsOf(message: Uint8Array): Generator<[number, Uint8Array]> {
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; at < message.length; scale *= 128) {
      const byte = message[at++];
      value += (byte & 127) * scale;
      if (byte < 128) break;
    }
    return value;
  };
  while (at < message.length) {
    const tag = varint();
    const wire = tag & 7;
    if (wire === WIRE.varint) varint();
    else if (wire === WIRE.fixed64) at += 8;
    else if (wire === WIRE.fixed32) at += 4;
    else if (wire === WIRE.bytes) {
      const length = varint();
      yield [tag >>> 3, message.subarray(at, at + length)];
      at += length;
    } else if (wire !== WIRE.groupStart && wire !== WIRE.groupEnd) return;
  }
}

/** It never fails: a damaged file is the converter's to refuse. */
export function externalData(bytes: Uint8Array, root: 'model' | 'tensor'): string[] {
  const locations = new Set<string>();
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  const pending: [Kind, Uint8Array][] = [[root, bytes]];
  for (const [kind, message] of pending) {
    if (kind === 'entry') {
      const { 1: key, 2: value } = Object.fromEntries(fieldsOf(message));
      if (decoder.decode(key) === 'location') locations.add(decoder.decode(value));
    }
    for (const [number, content] of fieldsOf(message)) {
      if (number in CHILDREN[kind]) pending.push([CHILDREN[kind][number], content]);
    }
  }
  return [...locations];
}
