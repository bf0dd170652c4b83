"""General OCR for fields: PP-OCRv6 through rapidocr, recognition only, in two processes.

python -m benchmarks.peers.ppocr FOLDER DATABASE
"""

import sys
from functools import cache

import cv2
from rapidocr import RapidOCR

from benchmarks.peers.script import sort_folder


@cache
def load():
    cv2.setNumThreads(1)
    settings = {
        "Global.use_det": False,
        "Global.use_cls": False,
        "Global.log_level": "error",
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
    }
    return RapidOCR(params=settings)


def read_fields(paths):
    lines = (load()(cv2.imread(path)) for path in paths)
    return [
        (path, line.txts[0], float(line.scores[0])) if line.txts else (path, None, None)
        for path, line in zip(paths, lines, strict=True)
    ]


if __name__ == "__main__":
    sort_folder(read_fields, *sys.argv[1:], size=32)
