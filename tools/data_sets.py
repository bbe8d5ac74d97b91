"""Writes a case whose expected values come from any engine."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

type Tensors = Mapping[str, NDArray[Any]]


def write_data_sets(
    model: Path, content: bytes, runs: Sequence[tuple[Tensors, Tensors]], tolerance_of_max: float | None = None
) -> None:
    """`runs` has the feeds and the outputs of each run."""
    shutil.rmtree(model.parent, ignore_errors=True)
    for index, run in enumerate(runs):
        data_set = model.parent / f"test_data_set_{index}"
        data_set.mkdir(parents=True)
        for role, tensors in zip(("input", "output"), run, strict=True):
            for position, (name, value) in enumerate(tensors.items()):
                onnx.save_tensor(numpy_helper.from_array(value, name), data_set / f"{role}_{position}.pb")
    model.write_bytes(content)
    if tolerance_of_max is not None:
        (model.parent / "data.json").write_text(json.dumps({"tolerance_of_max": tolerance_of_max}) + "\n")
