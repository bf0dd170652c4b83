"""The script an expert would write for digits: Pillow, LeNet-5 on ONNX Runtime, bulk inserts.

python -m benchmarks.peers.lenet FOLDER DATABASE MODEL
"""

import sys
from functools import cache, partial

import numpy as np
import onnxruntime
from PIL import Image

from benchmarks.peers.script import sort_folder

FILES_A_CHUNK = 1024
IMAGES_A_RUN = 64
"""Few enough for the first layer's output to stay in the processor's cache."""


@cache
def load(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def decode(path):
    with Image.open(path) as image:
        if image.mode != "L" or image.size != (28, 28):
            return np.asarray(image.convert("L").resize((28, 28)))
        return np.asarray(image)


def read_digits(model, paths):
    images = np.stack([decode(path) for path in paths])[:, None] / np.float32(255)
    runs = np.split(images, range(IMAGES_A_RUN, len(images), IMAGES_A_RUN))
    scores = np.concatenate([load(model).run(None, {"images": run})[0] for run in runs])
    ranked = np.sort(scores, axis=1)
    guesses, margins = scores.argmax(axis=1), ranked[:, -1] - ranked[:, -2]
    return list(zip(paths, map(str, guesses.tolist()), margins.tolist(), strict=True))


if __name__ == "__main__":
    folder, database, model = sys.argv[1:]
    sort_folder(partial(read_digits, model), folder, database, FILES_A_CHUNK)
