// The fused operators that ONNX Runtime's optimiser and quantiser write. The values are ONNX Runtime 1.32's.

import { example, floats, known, of } from '../operators/example.js';

/** With the parameters 0.5, 2 and 3. These values are computed here. */
const ACTIVATIONS = {
  Elu: (x) => (x < 0 ? 0.5 * Math.expm1(x) : x),
  Selu: (x) => 3 * (x < 0 ? 0.5 * Math.expm1(x) : x),
  Softplus: (x) => Math.log1p(Math.exp(x)),
  Softsign: (x) => x / (1 + Math.abs(x)),
  ThresholdedRelu: (x) => (x > 0.5 ? x : 0),
  ScaledTanh: (x) => 0.5 * Math.tanh(2 * x),
  ParametricSoftplus: (x) => 0.5 * Math.log1p(Math.exp(2 * x)),
};

export default [
  ...Object.entries(ACTIVATIONS).map(([activation, apply]) =>
    example(
      `with ${activation}`,
      'com.microsoft.FusedGemm',
      { activation, activation_alpha: 0.5, activation_beta: 2, activation_gamma: 3 },
      [floats([-2, 0.5, 4], [3, 1]), known(floats([0.5], [1, 1]))],
      floats([-1, 0.25, 2].map(apply), [3, 1]),
    ),
  ),
  example(
    'with a mask of lengths',
    'com.microsoft.Attention',
    { num_heads: 2 },
    [
      floats([0.1, 0.4, -0.4, 0, 0.8, 0.8, -0.7, -0.6], [2, 2, 2]),
      known(
        floats(
          [
            -0.9, -0.1, -0.9, -0.1, 0.3, -0.4, 0.4, 0.2, -1, 0.1, -0.5, -0.2, -0.4, 0.4, -0.1, -0.7, 0.1, 0.6, -0.4,
            -0.6, -0.2, 0.9, 1, 0.3,
          ],
          [2, 12],
        ),
      ),
      known(floats([0.8, 0.7, -0.2, -0.8, 0.3, 0.1, -0.3, -0.5, -0.2, -0.1, -0.5, -0.4])),
      of('int32', [1, 2]),
    ],
    floats(
      [
        -0.38, 0.27, -0.15, -0.3, -0.38, 0.27, -0.15, -0.3, -0.29642, 0.015931, -0.34212, -0.3647, -0.60306, 0.25883,
        -0.40354, -0.37604,
      ],
      [2, 2, 4],
    ),
  ),
  example(
    'after a past',
    'com.microsoft.Attention',
    { num_heads: 1, unidirectional: 1, scale: 2.0 },
    [
      floats([-0.1, 0.7, 0.2, -0.4], [1, 2, 2]),
      known(floats([-0.4, -0.1, -0.6, -0.6, 0, -0.8, -0, -0.3, 0.4, 0.5, 0.4, 0.4], [2, 6])),
      known(floats([-0.3, 0.3, -0.3, 0.1, -0.3, -0.1])),
      of('int32', [0, 1, 1, 1], [1, 4]),
      floats([-0.9, -0.5, 0.9, -0.5, 0.4, 0.3, 0.4, -0], [2, 1, 1, 2, 2]),
    ],
    [
      floats([0.12413, 0.17078, -0.15913, -0.054206], [1, 2, 2]),
      floats(
        [-0.9, -0.5, 0.9, -0.5, 0.04, 0.51, -0.58, -0.22, 0.4, 0.3, 0.4, -0, -0.02, 0.26, -0.46, -0.42],
        [2, 1, 1, 4, 2],
      ),
    ],
  ),
  example(
    'across two lengths',
    'com.microsoft.MultiHeadAttention',
    { num_heads: 2 },
    [
      floats([0.2, -0.9, -0.9, -0.6], [1, 1, 4]),
      floats([-0.7, -0.8, -0.7, 0.1, -0.6, 0.9, 0.4, 0.1, 0.4, -0.5, 0.9, 0.7], [1, 3, 4]),
      floats([0.5, -0, 0.7, 0.5, 0.3, 0.8, 0.3, -0.3, 0.1, -0.6, -0.6, 0.5], [1, 3, 4]),
      known(floats([0.6, 0.9, 0.7, 0.1, -0.8, -0, 0.9, 0.6, -0, -0.1, -0.6, -0.6])),
      of('int32', [1, 0, 1], [1, 3]),
      floats([-0.9, 0.8, 0.3, -0.7, -0.2, -0.9], [1, 2, 1, 3]),
    ],
    floats([0.15567, -0.6165, -0.34929, -0.1], [1, 1, 4]),
  ),
  example(
    'with segments and a mask',
    'com.microsoft.EmbedLayerNormalization',
    {},
    [
      of('int32', [2, 0], [1, 2]),
      of('int32', [0, 1], [1, 2]),
      known(floats([-0.6, 0.5, 0.3, -0, -0.5, 0.3, 0.9, -0.1, -0.9], [3, 3])),
      known(floats([-0.9, -0.8, 0.9, 0.1, 0.7, -0.7, -0.5, 0.4, 0.8], [3, 3])),
      known(floats([-0.3, -0.9, 0.7, -0.4, 0.5, -0.7], [2, 3])),
      known(floats([0.4, 0.7, 0.5])),
      known(floats([-0.3, 0.5, -0.7])),
      of('int32', [1, 0], [1, 2]),
    ],
    [
      floats([-0.23511, -0.40844, -0.13223, -0.5509, 1.4879, -1.092], [1, 2, 3]),
      of('int32', [1]),
      floats([-0.3, -1.8, 0.7, -0.9, 1.7, -1.1], [1, 2, 3]),
    ],
  ),
  example(
    'with a leak',
    'com.microsoft.FusedGemm',
    { transB: 1, activation: 'LeakyRelu', activation_alpha: 0.5 },
    [
      floats([-0.4, -0.2, 0.8, -0.7], [2, 2]),
      known(floats([0.8, 0.6, 0.9, -0.3, -0.6, -0.5], [3, 2])),
      known(floats([0.7, 0.9, 0.4])),
    ],
    floats([0.26, 0.6, 0.74, 0.92, 1.83, 0.27], [2, 3]),
  ),
  example(
    'with a clip',
    'com.microsoft.FusedConv',
    { activation: 'Clip', activation_params: [-0.25, 0.5] },
    [
      floats([-0, -0.4, 0.7, 0.7, -0.8, -0.6], [1, 1, 2, 3]),
      known(floats([0.7, 0.7, -0.4, -0.4, -0.1, 0.1, -0.8, 0.7], [2, 1, 2, 2])),
      known(floats([0.1, 0.5])),
    ],
    floats([-0.14, 0.5, -0.25, 0.5], [1, 2, 1, 2]),
  ),
  example(
    'with the batch second',
    'com.microsoft.FusedMatMul',
    { alpha: 0.5, transA: 1, transBatchA: 1 },
    [
      floats([-0.5, 0.9, 0.5, -0.3, 0.9, 0.4], [2, 3, 1]),
      floats([0.7, -0.9, -0.9, 0.5, -0.4, 0, -0.7, 1, 0, 0.7, -0.9, -0], [3, 2, 2]),
    ],
    floats([-0.04, 0.15, -0.495, 0.45, -0.18, 0.175], [3, 1, 2]),
  ),
  example(
    'of a row',
    'com.microsoft.BiasGelu',
    {},
    [floats([-0.9, 0.8, -0.1], [1, 3]), known(floats([-0.9, -0.8, 0.1]))],
    floats([-0.064675, 0, 0], [1, 3]),
  ),
  example(
    'of a row',
    'com.microsoft.QuickGelu',
    {},
    [floats([-0.8, -0.6, -0.1])],
    floats([-0.16318, -0.15888, -0.045755]),
  ),
  example(
    'with a bias',
    'com.microsoft.SkipSimplifiedLayerNormalization',
    { epsilon: 0.5 },
    [
      floats([-0, 0.2, 0.2], [1, 1, 3]),
      floats([-0.3, 0.2, -0.7], [1, 1, 3]),
      known(floats([-0.4, 0.6, -0.7])),
      known(floats([-0.6, -0.5, -0])),
    ],
    floats([0.38895, -0.064825, 0.37815], [1, 1, 3]),
  ),
  example(
    'of a row',
    'SimplifiedLayerNormalization',
    {},
    [floats([-1, -0.9, -0.1], [1, 3]), known(floats([-0.7, 0.4, 0.6]))],
    floats([0.89871, -0.46219, -0.077032], [1, 3]),
  ),
  example(
    'by a row',
    'com.microsoft.QLinearMul',
    {},
    [
      of('uint8', [158, 36, 7, 74], [2, 2]),
      known(floats(0.03)),
      known(of('uint8', 100)),
      of('uint8', [25, 99]),
      known(floats(0.02)),
      known(of('uint8', 120)),
      known(floats(0.07)),
      known(of('uint8', 128)),
    ],
    of('uint8', [81, 140, 204, 133], [2, 2]),
  ),
  example(
    'with a slope',
    'com.microsoft.QLinearLeakyRelu',
    { alpha: 0.25 },
    [
      of('uint8', [3, 90, 200]),
      known(floats(0.03)),
      known(of('uint8', 100)),
      known(floats(0.023)),
      known(of('uint8', 50)),
    ],
    of('uint8', [18, 47, 180]),
  ),
  example(
    'between two scales',
    'com.microsoft.QLinearWhere',
    {},
    [
      of('bool', [1, 0, 1]),
      of('uint8', [113, 138, 226]),
      known(floats(0.03)),
      known(of('uint8', 100)),
      of('uint8', [179, 1, 245]),
      known(floats(0.02)),
      known(of('uint8', 120)),
      known(floats(0.07)),
      known(of('uint8', 128)),
    ],
    of('uint8', [134, 94, 182]),
  ),
  example(
    'over padding',
    'com.microsoft.QLinearAveragePool',
    { kernel_shape: [2], pads: [1, 0] },
    [
      of('uint8', [84, 110, 53], [1, 1, 3]),
      known(floats(0.03)),
      known(of('uint8', 100)),
      known(floats(0.047)),
      known(of('uint8', 128)),
    ],
    of('uint8', [118, 126, 116], [1, 1, 3]),
  ),
  example(
    'with a scale for each column',
    'com.microsoft.MatMulIntegerToFloat',
    {},
    [
      of('uint8', [238, 122], [1, 2]),
      known(of('uint8', [82, 140, 196, 113], [2, 2])),
      known(floats(0.03)),
      known(floats([0.01, 0.02])),
      of('uint8', 100),
      known(of('uint8', [120, 130])),
      known(floats([0.3, 0.3])),
    ],
    floats([-0.7716, 0.9036], [1, 2]),
  ),
];
