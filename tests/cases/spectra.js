import { tensor } from '../support/tensors.js';

/** PyTorch exports atan2 with these nodes. The frame's spectrum is -2, -2 + 2i and -6. */
const phases = {
  name: "an exported atan2 gives pi where an STFT's spectrum is real and negative",
  graph: {
    constants: [
      { name: 'four', ...tensor([], [4], 'int64') },
      { name: 'zero', ...tensor([], [0]) },
      { name: 'pi', ...tensor([], [Math.PI]) },
    ],
    nodes: [
      ['STFT', 'x four  four', 'spectrum'],
      ['Split', 'spectrum', 'real imaginary', { axis: 3, num_outputs: 2 }],
      ['Div', 'imaginary real', 'slope'],
      ['Atan', 'slope', 'angle'],
      ['Add', 'angle pi', 'above'],
      ['Sub', 'angle pi', 'below'],
      ['Greater', 'imaginary zero', 'is_above'],
      ['Less', 'real zero', 'is_left'],
      ['Where', 'is_above above below', 'left'],
      ['Where', 'is_left left angle', 'phase'],
    ].map(([op, inputs, outputs, attributes]) => ({
      op,
      inputs: inputs.split(' '),
      outputs: outputs.split(' '),
      attributes,
    })),
  },
  runs: [
    {
      feeds: { x: tensor([1, 4, 1], [-3, 0, -1, 2]) },
      expected: { phase: tensor([1, 1, 3, 1], [Math.PI, 0.75 * Math.PI, Math.PI]) },
    },
  ],
};

export default [phases];
