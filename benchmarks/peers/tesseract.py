"""General OCR for envelopes: Tesseract, in two processes of one thread each.

python -m benchmarks.peers.tesseract FOLDER DATABASE FILES

Each run of the program reads so many FILES. One is usual, as through pytesseract.
"""

import os
import subprocess
import sys

from benchmarks.peers.script import last_zip, sort_folder
from tests.support.programs import tesseract_path


def read_envelopes(paths):
    done = subprocess.run(
        [tesseract_path(), "stdin", "stdout", "--psm", "11"],
        input="\n".join(paths),
        # Its own threads slow it down when both cores are busy.
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    texts = done.stdout.split("\f")[: len(paths)]
    return [(path, last_zip(text), None) for path, text in zip(paths, texts, strict=True)]


if __name__ == "__main__":
    sort_folder(read_envelopes, *sys.argv[1:3], size=int(sys.argv[3]))
