// The operators of ai.onnx.ml. `make classical-models` has real exports.

import { sigmoid } from '../operators/reference.js';
import { nodesOf } from '../operators/single.js';
import { longs, tensor } from '../support/tensors.js';

const ml = (op, ...others) => [`ai.onnx.ml.${op}`, ...others];

const one = (name, nodes, x, expected) => ({
  name,
  graph: { inputs: [{ name: 'x', type: x.type, dims: ['samples', ...x.dims.slice(1)] }], nodes: nodesOf(...nodes) },
  runs: [{ feeds: { x }, expected }],
});

/** The first tree is x0 <= 1 ? (x1 < 0 ? leaf 3 : leaf 4) : leaf 2, with a missing x1 going to 3. The second is x1 == 5. */
const TREES = {
  nodes_treeids: [0, 0, 0, 0, 0, 1, 1, 1],
  nodes_nodeids: [0, 1, 2, 3, 4, 0, 1, 2],
  nodes_modes: ['BRANCH_LEQ', 'BRANCH_LT', 'LEAF', 'LEAF', 'LEAF', 'BRANCH_EQ', 'LEAF', 'LEAF'],
  nodes_featureids: [0, 1, 0, 0, 0, 1, 0, 0],
  nodes_values: [1, 0, 0, 0, 0, 5, 0, 0],
  nodes_truenodeids: [1, 3, 0, 0, 0, 1, 0, 0],
  nodes_falsenodeids: [2, 4, 0, 0, 0, 2, 0, 0],
  nodes_missing_value_tracks_true: [0, 1, 0, 0, 0, 0, 0, 0],
};
const leaves = (kind, targets, weights) => ({
  [`${kind}_treeids`]: [0, 0, 0, 1, 1],
  [`${kind}_nodeids`]: [2, 3, 4, 1, 2],
  [`${kind}_ids`]: targets,
  [`${kind}_weights`]: weights,
});
const SAMPLES = tensor([5, 2], [1, 0, 1, -1, 2, 5, 0, NaN, NaN, 5]);
const regressor = (how) => ({
  ...TREES,
  ...leaves('target', [0, 0, 0, 0, 0], [1, 2, 4, 10, 20]),
  n_targets: 1,
  base_values: [0.5],
  aggregate_function: how,
});

export default [
  one(
    'trees with ties and missing values, summed and averaged',
    [
      ml('TreeEnsembleRegressor', 'x', 'sum', regressor('SUM')),
      ml('TreeEnsembleRegressor', 'x', 'mean', regressor('AVERAGE')),
      ml('TreeEnsembleRegressor', 'x', 'least', regressor('MIN')),
    ],
    SAMPLES,
    {
      sum: tensor([5, 1], [24.5, 22.5, 11.5, 22.5, 11.5]),
      mean: tensor([5, 1], [12.5, 11.5, 6, 11.5, 6]),
      least: tensor([5, 1], [4.5, 2.5, 1.5, 2.5, 1.5]),
    },
  ),
  one(
    'trees that vote for three classes',
    [
      ml('TreeEnsembleClassifier', 'x', 'label votes', {
        ...TREES,
        ...leaves('class', [0, 1, 2, 0, 1], [3, 3, 3, 1, 1]),
        classlabels_int64s: [7, 8, 9],
      }),
    ],
    SAMPLES,
    { label: longs([5], [9, 8, 7, 8, 7]), votes: tensor([5, 3], [0, 1, 3, 0, 4, 0, 4, 0, 0, 0, 4, 0, 4, 0, 0]) },
  ),
  one(
    'boosted trees with one score for two classes',
    [
      ml('TreeEnsembleClassifier', 'x', 'label chances', {
        ...TREES,
        ...leaves('class', [0, 0, 0, 0, 0], [1, -2, 2, 0.5, -1]),
        classlabels_int64s: [0, 1],
        post_transform: 'LOGISTIC',
      }),
    ],
    SAMPLES,
    {
      label: longs([5], [1, 0, 1, 0, 1]),
      chances: tensor(
        [5, 2],
        [1, -3, 1.5, -3, 1.5].flatMap((score) => [sigmoid(-score), sigmoid(score)]),
      ),
    },
  ),
  one(
    'a pipeline of an imputer, a scaler and a linear model',
    [
      ml('Imputer', 'x', 'whole', { imputed_value_floats: [3, 4], replaced_value_float: 'NaN' }),
      ml('Scaler', 'whole', 'scaled', { offset: [1, 2], scale: [2, 0.5] }),
      ml('LinearRegressor', 'scaled', 'y', { coefficients: [1, 10], intercepts: [100] }),
      ml('Normalizer', 'scaled', 'shares', { norm: 'L1' }),
    ],
    tensor([2, 2], [NaN, 0, 1, NaN]),
    { y: tensor([2, 1], [94, 110]), shares: tensor([2, 2], [0.8, -0.2, 0, 1]) },
  ),
  one(
    'a support vector regressor',
    [
      ml('SVMRegressor', 'x', 'y', {
        kernel_type: 'RBF',
        kernel_params: [0.5, 0, 3],
        n_supports: 2,
        support_vectors: [0, 0, 1, 2],
        coefficients: [2, -1],
        rho: [0.25],
      }),
    ],
    tensor([1, 2], [1, 0]),
    { y: tensor([1, 1], [2 * Math.exp(-0.5) - Math.exp(-2) + 0.25]) },
  ),
  one(
    'encoders, with a value that they lack',
    [
      ml('LabelEncoder', 'x', 'coded', { keys_int64s: [5, -3, 9], values_floats: [0.5, 1.5, 2.5], default_float: -1 }),
      ml('OneHotEncoder', 'x', 'hot', { cats_int64s: [9, 5] }),
    ],
    longs([4], [9, 4, -3, 5]),
    { coded: tensor([4], [2.5, -1, 1.5, 0.5]), hot: tensor([4, 2], [1, 0, 0, 0, 0, 0, 0, 1]) },
  ),
];
