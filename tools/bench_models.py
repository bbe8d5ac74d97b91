"""Exports the benchmark's eight networks, with seeded random weights, as cases in the folder given."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torchvision import models

from tools.cases import write_case
from tools.tflite_twin import make_twin

IMAGE = (3, 224, 224)


def espcn() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 64, 5, padding=2),
        nn.ReLU(),
        nn.Conv2d(64, 64, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(64, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 9, 3, padding=1),
        nn.PixelShuffle(3),
    )


def transformer() -> nn.Module:
    layers = (nn.TransformerEncoderLayer(384, 12, 1536, activation="gelu", batch_first=True) for _ in range(6))
    return nn.Sequential(*layers)


class Lstm(nn.Module):  # type: ignore[misc]  # The type checker runs without PyTorch.
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(128, 256, num_layers=2, batch_first=True)

    def forward(self, steps: Tensor) -> Tensor:
        states: Tensor = self.lstm(steps)[0]
        return states


@dataclass(frozen=True)
class Network:
    make: Callable[[], nn.Module]
    sample_shape: tuple[int, ...]

    @property
    def convolutional(self) -> bool:
        return len(self.sample_shape) == len(IMAGE)


NETWORKS = {
    "mobilenet_v2": Network(models.mobilenet_v2, IMAGE),
    "mobilenet_v3_small": Network(models.mobilenet_v3_small, IMAGE),
    "squeezenet1_1": Network(models.squeezenet1_1, IMAGE),
    "resnet18": Network(models.resnet18, IMAGE),
    "resnet50": Network(models.resnet50, IMAGE),
    "espcn": Network(espcn, (1, 224, 224)),
    "transformer": Network(transformer, (128, 384)),
    "lstm": Network(Lstm, (100, 128)),
}


def random_batch(network: Network, count: int) -> Tensor:
    batch = torch.randn(count, *network.sample_shape)
    if not network.convolutional:
        return batch
    # Noise alone averages out in a classifier, whose result would then hardly depend on its input.
    channels, *size = network.sample_shape
    return batch / 2 + nn.functional.interpolate(torch.randn(count, channels, 5, 5), size, mode="bilinear")


def randomise(model: nn.Module, calibration: Tensor) -> None:
    """Gives every parameter an effect on the result, and keeps activations near unit size at any depth.

    With the default initialisation biases are zero and signals fade, so a wrong kernel could go unnoticed.
    """
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.normal_(layer.bias, std=0.1)
        elif isinstance(layer, nn.MultiheadAttention):
            nn.init.normal_(layer.in_proj_bias, std=0.1)
        elif isinstance(layer, nn.LayerNorm):
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, std=0.1)
        elif isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.5, 1.0)
            nn.init.normal_(layer.bias, mean=0.2, std=0.2)
            layer.momentum = 1.0  # The calibration batch alone sets the statistics.
    with torch.no_grad():
        model.train()(calibration)
    model.eval()


def export(network: Network, folder: Path) -> None:
    torch.manual_seed(0)
    model = network.make()
    randomise(model, random_batch(network, 4))
    sample = random_batch(network, 1)

    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "model.onnx"
    # The TorchScript exporter at opset 17 writes what every peer can read, onnxruntime-web's WebGL back end included.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model, (sample,), file, input_names=["input"], output_names=["output"], opset_version=17, dynamo=False
        )
    write_case(folder, [{"input": sample.numpy()}])
    if network.convolutional:
        (folder / "model.tflite").write_bytes(make_twin(onnx.load(file)))


if __name__ == "__main__":
    torch.set_num_threads(1)  # The same weights whatever the number of cores.
    for name, network in NETWORKS.items():
        export(network, Path(sys.argv[1]) / name)
