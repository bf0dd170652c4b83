"""The limit for any sorter: two processes read and decode each file with OpenCV, and do no more.

python -m benchmarks.peers.ceiling FOLDER
"""

import os
import sys

import cv2
import numpy as np

from benchmarks.peers.script import map_chunks

LARGEST_FILE = 1 << 16


def decode_files(paths):
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        data = np.frombuffer(os.read(descriptor, LARGEST_FILE), np.uint8)
        os.close(descriptor)
        if cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) is None:
            raise ValueError(f"{path} is not a small image.")
    return len(paths)


if __name__ == "__main__":
    print(sum(map_chunks(decode_files, sys.argv[1], 1024)))
