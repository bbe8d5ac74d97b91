"""Trains and exports models of scikit-learn, XGBoost and LightGBM, as cases in the folder given."""

import sys
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import compose, ensemble, impute, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn import preprocessing as pre
from sklearn.pipeline import make_pipeline

from tools.data_sets import Tensors, write_data_sets

random = np.random.default_rng(0)


def samples(count: int, missing: bool) -> Any:
    """Six features, of which the last is a category."""
    x = random.normal(size=(count, 6)).astype(np.float32)
    x[:, 5] = random.integers(0, 7, count)
    if missing:
        x[:, :5][random.random((count, 5)) < 0.1] = np.nan
    return x


def targets(x: Any, kind: str) -> Any:
    known = np.nan_to_num(x, nan=2)
    value = known[:, 0] * known[:, 1] + known[:, 2] + np.isin(known[:, 5], [1, 4, 5]) + random.normal(0, 0.3, len(x))
    return {
        "value": value,
        "values": np.stack([value, known[:, 3] - value], 1),
        "two": (value > 0.5).astype(np.int64),
        "four": np.digitize(value, [-0.5, 0.5, 1.5]),
        "words": np.array(["low", "mid", "high"])[np.digitize(value, [0, 1])],
    }[kind]


def exported(model: Any, x: Any) -> bytes:
    ports = [("x", FloatTensorType([None, x.shape[1]]))]
    if isinstance(model, xgboost.XGBModel):
        return bytes(onnxmltools.convert_xgboost(model, initial_types=ports).SerializeToString())
    if isinstance(model, lightgbm.LGBMModel):
        return bytes(onnxmltools.convert_lightgbm(model, initial_types=ports).SerializeToString())
    return bytes(skl2onnx.to_onnx(model, x[:1], target_opset={"": 18, "ai.onnx.ml": 3}).SerializeToString())


def write(folder: Path, model: bytes, inputs: list[Any]) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Threads add up a forest in parts, which breaks ties between its votes.
    session = onnxruntime.InferenceSession(model, options)
    runs: list[tuple[Tensors, Tensors]] = []
    for x in inputs:
        feeds = {session.get_inputs()[0].name: x}
        outputs = {}
        for port, value in zip(session.get_outputs(), session.run(None, feeds), strict=True):
            # A ZipMap's keys are in the order of its columns, which exporters sort. A case holds no strings.
            if isinstance(value, list):
                outputs[port.name] = np.array([[row[key] for key in sorted(row)] for row in value], np.float32)
            elif value.dtype != object:
                outputs[port.name] = value
        runs.append((feeds, outputs))
    write_data_sets(folder / "model.onnx", model, runs)


def pipeline(last: Any) -> Any:
    numbers = make_pipeline(impute.SimpleImputer(), pre.StandardScaler())
    return make_pipeline(
        compose.make_column_transformer((numbers, [0, 1, 2, 3, 4]), (pre.OneHotEncoder(handle_unknown="ignore"), [5])),
        last,
    )


# By name: the model, the kinds of target, and whether features may be missing.
MODELS: dict[str, tuple[Any, str, bool]] = {
    "tree": (tree.DecisionTreeClassifier(), "two four words", False),
    "forest": (ensemble.RandomForestClassifier(30), "two four words", True),
    "forest_regressor": (ensemble.ExtraTreesRegressor(10), "value values", False),
    "boosting": (ensemble.GradientBoostingClassifier(n_estimators=20), "two four", False),
    "boosting_regressor": (ensemble.GradientBoostingRegressor(n_estimators=20), "value", False),
    "histogram_boosting": (ensemble.HistGradientBoostingClassifier(max_iter=10), "two four", True),
    "ada_boost": (ensemble.AdaBoostClassifier(n_estimators=5), "four", False),
    "isolation": (ensemble.IsolationForest(n_estimators=3), "value", False),
    "xgboost": (xgboost.XGBClassifier(n_estimators=20), "two four", True),
    "xgboost_regressor": (xgboost.XGBRegressor(n_estimators=20), "value", True),
    "lightgbm": (lightgbm.LGBMClassifier(n_estimators=20, verbose=-1), "two four words", True),
    "lightgbm_categories": (lightgbm.LGBMRegressor(n_estimators=20, verbose=-1, min_data_per_group=5), "value", True),
    "logistic": (pipeline(linear_model.LogisticRegression()), "two four words", True),
    "ridge": (make_pipeline(pre.MinMaxScaler(), pre.Normalizer(), linear_model.Ridge()), "value values", False),
    "linear_svc": (svm.LinearSVC(), "two four", False),
    "svc": (svm.SVC(), "two four", False),
    "svc_probabilities": (svm.SVC(kernel="poly", probability=True), "two four words", False),
    "svr": (svm.SVR(kernel="sigmoid", gamma=0.02), "value", False),
    "one_class": (svm.OneClassSVM(), "value", False),
    "bayes": (make_pipeline(pre.Binarizer(), naive_bayes.BernoulliNB()), "words", False),
    "neighbours": (neighbors.KNeighborsClassifier(), "four", False),
    "perceptron": (neural_network.MLPClassifier(8), "two words", False),
}

if __name__ == "__main__":
    np.random.seed(0)  # noqa: NPY002  # It is the one that scikit-learn draws from.
    onnxruntime.set_default_logger_severity(3)
    for name, (estimator, kinds, has_missing) in MODELS.items():
        for target in kinds.split():
            training = samples(300, has_missing)
            estimator.fit(
                training, targets(training, target), **({"categorical_feature": [5]} if "categories" in name else {})
            )
            write(
                Path(sys.argv[1]) / f"{name}_{target}",
                exported(estimator, training),
                [samples(count, has_missing) for count in (50, 1)],
            )
