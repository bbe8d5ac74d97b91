"""Makes cases of the models in MediaPipe's Python package, in the folder given."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
from skimage import data

from tools.litert_cases import write_litert_case

WHEEL = ["mediapipe==0.10.14", "--python-version=3.11", "--platform=manylinux2014_x86_64", "--only-binary=:all:"]
# LiteRT can't run this one either: it has three operators that only MediaPipe's own build knows.
LEFT_OUT = "face_landmark_with_attention"


def download() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.check_call([sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", scratch, *WHEEL])
        with zipfile.ZipFile(next(Path(scratch).iterdir())) as wheel:
            return {Path(name).stem: wheel.read(name) for name in wheel.namelist() if name.endswith(".tflite")}


if __name__ == "__main__":
    portrait = Image.fromarray(data.astronaut())
    for name, model in download().items():
        if name == LEFT_OUT:
            continue
        [port] = Interpreter(model_content=model).get_input_details()
        _, height, width, _ = port["shape"]
        pictures = [picture.resize((width, height)) for picture in (portrait, portrait.crop((120, 20, 330, 230)))]
        data_sets = [{port["name"]: np.asarray(picture, np.float32)[None] / 255} for picture in pictures]
        # Only XNNPACK has Convolution2DTransposeBias.
        write_litert_case(Path(sys.argv[1]) / name, model, data_sets, 0.002, delegates=True)
