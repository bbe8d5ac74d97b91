"""Downloads MiniLM and ResNet-18 from Hugging Face, and leaves them as cases in the folder given.

Beside the cases goes `assets`, with what the examples need: the tokenizer, ImageNet's labels and some photographs.
"""

import json
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import skimage.data
import timm
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from timm.data import ImageNetInfo, create_transform, resolve_model_data_config
from tokenizers import Tokenizer

from tools.cases import Tensors, run, write_case

MINILM = "Xenova/all-MiniLM-L6-v2"
RESNET = "timm/resnet18.a1_in1k"

# Among scikit-image's samples, these are CC0 or in the public domain.
PHOTOGRAPHS = ["chelsea", "coffee", "camera"]

PARAGRAPH = (
    "The lighthouse stands on a ledge of granite two miles from the harbour. It was built over three summers, because "
    "the masons could land only at low tide and in calm weather. Each block was cut on the mainland, numbered, and "
    "dovetailed into its neighbours, so that the tower would answer a wave as a single stone. Keepers lived there for "
    "more than a century, trimming wicks, winding the clockwork that turned the lens, and writing the weather in a log "
    "every four hours. Today the lamp runs on solar panels, and an engineer visits twice a year by helicopter to wash "
    "the glass and check the batteries."
)
BATCHES = [
    [PARAGRAPH],
    ["Hello!"],
    ["A man is eating a piece of bread.", "Someone is having a sandwich for lunch.", "The train left at noon."],
    [
        "How do I reset my password?",
        "Café prices rose by 4.5% in 2023, according to the survey.",
        "Rain.",
        "Photosynthesis turns sunlight, water and carbon dioxide into sugar, and releases oxygen as it does so.",
        "She couldn't find her keys, so she climbed in through the kitchen window.",
        "The goalkeeper saved two penalties.",
        "Is there a pharmacy near the station?",
        "Compilers translate programs ahead of time.",
    ],
]


def tokenize(tokenizer: Tokenizer, sentences: list[str]) -> Tensors:
    encodings = tokenizer.encode_batch(sentences)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.array([getattr(each, field) for each in encodings], np.int64) for name, field in fields.items()}


def fetch_minilm(root: Path) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_padding()  # To each batch's longest sentence, where the file asks for 128 tokens.
    data_sets = [tokenize(tokenizer, sentences) for sentences in BATCHES]
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(hf_hub_download(MINILM, name), root / "assets" / name)

    # One rounding flip in a dynamically quantised model moves single values far, though embeddings hardly turn.
    for case, file, tolerance in (("minilm", "model.onnx", 0.001), ("minilm_quantized", "model_quantized.onnx", 0.12)):
        (root / case).mkdir(exist_ok=True)
        shutil.copyfile(hf_hub_download(MINILM, f"onnx/{file}"), root / case / "model.onnx")
        write_case(root / case, data_sets, tolerance)


def export_resnet(root: Path) -> None:
    model = timm.create_model(f"hf_hub:{RESNET}", pretrained=True).eval()
    (root / "assets/labels.json").write_text(json.dumps(ImageNetInfo().label_descriptions()))

    transform = create_transform(**resolve_model_data_config(model))
    photographs = {name: Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in PHOTOGRAPHS}
    for name, photograph in photographs.items():
        photograph.save(root / f"assets/{name}.jpg", quality=95)
    batch = torch.stack([transform(photograph) for photograph in photographs.values()])

    exporters = {
        "resnet18_dynamo": {"dynamo": True, "dynamic_shapes": [{0: "batch"}], "verbose": False},
        "resnet18_torchscript": {"dynamo": False, "dynamic_axes": {"image": {0: "batch"}, "logits": {0: "batch"}}},
    }
    for case, options in exporters.items():
        (root / case).mkdir(exist_ok=True)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                model, (batch,), root / case / "model.onnx", input_names=["image"], output_names=["logits"], **options
            )
        exported = run(onnx.load(root / case / "model.onnx"), [{"image": batch.numpy()}])[0]["logits"]
        np.testing.assert_allclose(exported, model(batch).detach(), atol=1e-3, err_msg=f"{case} differs from PyTorch")
        write_case(root / case, [{"image": batch[:1].numpy()}, {"image": batch.numpy()}])


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    (destination / "assets").mkdir(parents=True, exist_ok=True)
    fetch_minilm(destination)
    export_resnet(destination)
