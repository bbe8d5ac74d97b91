"""Quantises two of the benchmark's networks with ONNX Runtime's quantize_static, as cases in the folder given."""

import subprocess
import sys
from pathlib import Path

import onnxruntime
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from tools.bench_models import NETWORKS, random_batch
from tools.cases import Tensors, read_feeds, write_case

CALIBRATION_SAMPLES = 8

# By case: the float32 network, and the tolerance as a fraction of the largest output. A value that rounds
# the other way near a tie changes the rounding of every later layer. Over 16 inputs, ONNX Runtime with and without its
# rewrites differs from itself by up to 0.060 on MobileNetV2 and 0.040 on ResNet-50. It differs from the float32
# networks by at least 0.096 and 0.061, so these tolerances still tell the two apart.
CASES = {
    "mobilenet_v2_qdq": ("mobilenet_v2", 0.08),
    "resnet50_qdq": ("resnet50", 0.06),
}


class Samples(CalibrationDataReader):  # type: ignore[misc]  # The type checker runs without ONNX Runtime.
    def __init__(self, network: str) -> None:
        torch.manual_seed(1)
        self.batches = iter(random_batch(NETWORKS[network], CALIBRATION_SAMPLES).split(1))

    def get_next(self) -> Tensors | None:
        batch = next(self.batches, None)
        return None if batch is None else {"input": batch.numpy()}


if __name__ == "__main__":
    torch.set_num_threads(1)
    onnxruntime.set_default_logger_severity(3)  # It warns of every bound that a removed Clip leaves behind.
    models = Path(__file__).parents[1] / "scripts/models"
    originals = Path(subprocess.check_output([models, "bench"], text=True).strip())
    for case, (network, tolerance) in CASES.items():
        folder = Path(sys.argv[1]) / case
        folder.mkdir(parents=True, exist_ok=True)
        quantize_static(
            originals / network / "model.onnx",
            folder / "model.onnx",
            Samples(network),
            quant_format=QuantFormat.QDQ,
            per_channel=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
        write_case(folder, [read_feeds(originals / network)], tolerance)
