"""The reader is compiled before the first piece, and says so."""

import os
import subprocess
import sys

from tests.support.programs import ROOT

COUNT_KERNELS = """
import gc, numba
from postsort.worker.batch import prepare
from postsort.shared.reading.model.model import load_model
from postsort.shared.reading.reader import Reader
from postsort.shared.sample import sample_pieces
from postsort.shared.sample.envelopes import sample_envelopes

def loaded():
    gc.unfreeze()
    kernels = (each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher)
    return {(each.__name__, str(kinds)) for each in kernels for kinds in each.signatures}

prepare()
before = loaded()
Reader(load_model("combined")).read([p for _, p, _ in (*sample_pieces(40), *sample_envelopes(12))])
print(len(before), sorted(loaded() - before))
"""


def test_the_first_run_says_that_it_compiles_and_leaves_nothing_for_later(tmp_path):
    def run():
        command, env = [sys.executable, "-c", COUNT_KERNELS], {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run(
            command, env=os.environ | env, cwd=ROOT, capture_output=True, text=True, check=True
        )

    first, second = run(), run()
    assert first.stderr.count("Compiling the reader") == 1
    assert second.stderr == ""
    count, late = second.stdout.split(maxsplit=1)
    assert int(count) > 20 and late.strip() == "[]"
