"""Exports or downloads models for text and speech into the folder given, each with its tokenizer and settings.

whisper, gpt2, t5 and sentiment are as Optimum exports them. gpt2, smollm2_genai, whisper_encoder and piper are cases.
"""

import logging
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from tools.cases import write_case
from tools.language_models import PROMPT, SMOLLM2, first_steps, install_optimum

EXPORTS = {
    "whisper": ("openai/whisper-tiny", "automatic-speech-recognition-with-past"),
    "gpt2": ("distilbert/distilgpt2", "text-generation-with-past"),
    "t5": ("google-t5/t5-small", "text2text-generation-with-past"),
    "sentiment": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "text-classification"),
}
VOICES = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def export_all(root: Path, scratch: Path) -> None:
    optimum = install_optimum(scratch)
    for name, (model, task) in EXPORTS.items():
        options = ["--model", model, "--task", task, "--opset", "18", "--atol", "0.1"]
        subprocess.check_call([optimum, "export", "onnx", *options, root / name])

    python = optimum.with_name("python")
    subprocess.check_call([python, "-sm", "pip", "install", "--quiet", "--no-compile", "onnxruntime-genai==0.11.4"])
    builder: list[str | Path] = [
        python,
        "-m",
        "onnxruntime_genai.models.builder",
        "-m",
        SMOLLM2,
        "-p",
        "int4",
        "-e",
        "cpu",
    ]
    folders: list[str | Path] = ["-o", root / "smollm2_genai", "-c", scratch / "downloads"]
    # It prints a megabyte of progress.
    built = subprocess.run([*builder, *folders, "--extra_options", "hf_token=false"], capture_output=True, check=False)
    if built.returncode != 0:
        sys.exit(built.stderr.decode()[-4000:])


def write_language_case(folder: Path) -> None:
    for name in ("config.json", "generation_config.json", "tokenizer_config.json"):
        shutil.copyfile(hf_hub_download(SMOLLM2, name), folder / name)
    prompt = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PROMPT).ids
    # Its products round their inputs to 8 bits.
    write_case(folder, first_steps(onnx.load(folder / "model.onnx"), prompt), 0.12)


def write_gpt2_case(folder: Path) -> None:
    prompt = Tokenizer.from_file(str(folder / "tokenizer.json")).encode("Once upon a time").ids
    write_case(folder, first_steps(onnx.load(folder / "model.onnx"), prompt))


def write_encoder_case(whisper: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    shutil.copyfile(whisper / "encoder_model.onnx", folder / "model.onnx")
    write_case(folder, [{"input_features": np.random.default_rng(0).uniform(-1, 1, (1, 80, 3000)).astype(np.float32)}])


def write_voice_case(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for suffix in ("", ".json"):
        shutil.copyfile(hf_hub_download(VOICES, VOICE + suffix), folder / f"model.onnx{suffix}")
    # Between the marks for start and end, each phoneme is followed by a pause. Scales of 0 turn the noise off.
    phonemes = np.random.default_rng(0).integers(14, 39, 30)
    ids = np.array([[1, 0, *np.stack([phonemes, 0 * phonemes], 1).ravel(), 2]], np.int64)
    scales = np.array([0, 1, 0], np.float32)
    write_case(folder, [{"input": ids, "input_lengths": np.array([ids.size], np.int64), "scales": scales}], 0.01)


def write_cases(root: Path) -> None:
    write_language_case(root / "smollm2_genai")
    write_gpt2_case(root / "gpt2")
    write_encoder_case(root / "whisper", root / "whisper_encoder")
    write_voice_case(root / "piper")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    with tempfile.TemporaryDirectory() as temporary:
        export_all(Path(sys.argv[1]), Path(temporary))
    write_cases(Path(sys.argv[1]))
