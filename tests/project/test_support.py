"""The promises that the other tests lean on."""

import importlib
import shutil
import subprocess
import sys

import pytest

from tests.support.programs import ROOT


def test_the_checkout_cannot_be_imported_a_second_time():
    with pytest.raises(ImportError):
        importlib.import_module("shared.errors")


@pytest.mark.parametrize(
    "source",
    [
        "def test_it(): pytest.skip('no server')",
        "pytest.importorskip('no_such_module')",
        "@pytest.mark.xfail\ndef test_it(): assert False",
    ],
    ids=["test", "module", "expected failure"],
)
def test_a_skip_fails_the_run(tmp_path, source):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(f"import pytest\n{source}\n")
    command = [sys.executable, "-m", "pytest", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode != 0
    assert "counts as failed" in run.stdout
