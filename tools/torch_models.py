"""Exports PyTorch networks to TFLite with litert-torch (once ai-edge-torch), as cases in the folder given."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import litert_torch
import torch
import torchvision
from torch import nn
from torch.nn import functional

from tools.litert_cases import write_litert_case


def module_of(function: Callable[..., Any], *layers: Any) -> Any:
    """A module that calls `function(x, *layers)`."""
    module = nn.ModuleList(layers)
    module.forward = lambda x: function(x, *module)
    return module


def upsampling(x: Any, down: Any, norm: Any, up: Any) -> Any:
    inner = functional.silu(norm(down(functional.pad(x, (1, 1, 1, 1), "reflect"))))
    enlarged = [functional.interpolate(inner, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear")]
    return torch.cat([*enlarged, up(inner), functional.pixel_shuffle(inner, 2), functional.avg_pool2d(x, 3, 1, 1)], 1)


def decoder(ids: Any, embedding: Any, norm: Any, projection: Any) -> Any:
    x = norm(embedding(ids))
    q, k, v = (part.unflatten(-1, (4, 8)).transpose(1, 2) for part in projection(x).chunk(3, -1))
    angles = torch.arange(ids.shape[1])[:, None] * torch.linspace(0.1, 1, 8)
    q = q * angles.cos() + q.roll(4, -1) * angles.sin()
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2) + x


def indexing(x: Any) -> Any:
    values, places = x.topk(3)
    picked = x.gather(-1, places) + x[:, torch.tensor([2, 0, 1, 1]), :3].tril()
    written = x.clone()
    written[:, 1:3, ::2] = x.flip(1)[:, :2, :3].cumsum(-1)
    return values * picked, written.masked_fill(x > 1, -1), x.argmax(1), x.var(1), x.erf().atan()


def networks() -> Iterator[tuple[str, Any, Any]]:
    image = torch.rand(1, 3, 64, 64)
    models = torchvision.models
    yield "mobilenet_v3", models.mobilenet_v3_small(), image
    yield "shufflenet", models.shufflenet_v2_x0_5(), image
    yield "squeezenet", models.squeezenet1_1(), image
    yield "vision_transformer", models.VisionTransformer(64, 16, 2, 4, 32, 64, num_classes=10), image
    layers = nn.Conv2d(3, 8, 3, 2), nn.GroupNorm(2, 8), nn.ConvTranspose2d(8, 4, 4, 2, 1)
    yield "upsampling", module_of(upsampling, *layers), image
    audio = nn.Conv1d(4, 8, 5, 2), nn.InstanceNorm1d(8), nn.PReLU(), nn.MaxPool1d(3), nn.ConvTranspose1d(8, 2, 4, 2)
    yield "audio", nn.Sequential(*audio), torch.randn(1, 4, 100)
    recurrent = nn.LSTM(4, 8, bidirectional=True), nn.GRU(16, 8)
    yield "recurrent", module_of(lambda x, lstm, gru: gru(lstm(x)[0])[0], *recurrent), torch.randn(5, 1, 4)
    text = nn.Embedding(50, 32), nn.RMSNorm(32), nn.Linear(32, 96)
    yield "decoder", module_of(decoder, *text), torch.randint(50, (1, 12), dtype=torch.int32)
    yield "indexing", module_of(indexing), torch.randn(2, 4, 6)


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, network, sample in networks():
        # Some networks start with a last layer of zeros.
        for parameter in network.parameters():
            parameter.data += torch.randn_like(parameter) / 50
        with tempfile.TemporaryDirectory() as scratch:
            litert_torch.convert(network.eval(), (sample,)).export(f"{scratch}/model.tflite")
            model = Path(scratch, "model.tflite").read_bytes()
        write_litert_case(Path(sys.argv[1]) / name, model, [{"args_0": sample.numpy()}], 0.0001)
