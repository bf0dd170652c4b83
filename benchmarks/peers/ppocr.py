"""General OCR: PP-OCRv6 through rapidocr, in two processes. Fields need no detection.

python -m benchmarks.peers.ppocr FOLDER DATABASE fields|envelopes
"""

import sys
from functools import cache

import cv2
from rapidocr import RapidOCR

from benchmarks.peers.script import last_zip, sort_folder


@cache
def load(detect):
    cv2.setNumThreads(1)
    settings = {
        "Global.use_det": detect,
        "Global.use_cls": False,
        "Global.log_level": "error",
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
    }
    return RapidOCR(params=settings)


def read_fields(paths):
    lines = (load(detect=False)(cv2.imread(path)) for path in paths)
    return [
        (path, line.txts[0], float(line.scores[0])) if line.txts else (path, None, None)
        for path, line in zip(paths, lines, strict=True)
    ]


def read_envelopes(paths):
    texts = (" ".join(load(detect=True)(cv2.imread(path)).txts or ()) for path in paths)
    return [(path, last_zip(text), None) for path, text in zip(paths, texts, strict=True)]


if __name__ == "__main__":
    read, size = {"fields": (read_fields, 32), "envelopes": (read_envelopes, 2)}[sys.argv[3]]
    sort_folder(read, *sys.argv[1:3], size=size)
