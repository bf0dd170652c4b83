import io
import json
import pickle  # noqa: TID251 - to make the trap
import zipfile
from pathlib import Path

import numpy as np
import pytest

from postsort.shared.errors import UsageError
from postsort.shared.reading.model.files import BUNDLED, read_model_file, without_replay
from postsort.shared.reading.model.model import Model, load_model


def rewritten(member, content):
    buffer = io.BytesIO()
    source = zipfile.ZipFile(io.BytesIO(load_model("lsq").to_bytes()))
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(
                name, content(source.read(name)) if name == member else source.read(name)
            )
    return buffer.getvalue()


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return lambda _: buffer.getvalue()


@pytest.mark.parametrize("name", BUNDLED)
def test_a_model_travels_unchanged_and_says_what_it_was_trained_on(name):
    model = load_model(name)
    assert Model.from_bytes(model.to_bytes()).hash == model.hash
    assert without_replay(read_model_file(name)) == model.to_bytes()
    assert (model.method, model.features) == (name, "gradient")
    assert "MNIST training set" in model.trained_on[0]
    assert (model.digit_target, model.code_target) == (0.001, 0.005)


def test_workers_get_none_of_the_samples_that_adapting_needs():
    names = zipfile.ZipFile(io.BytesIO(load_model("combined").to_bytes())).namelist()
    assert not [name for name in names if name.startswith("replay")]
    assert sum(len(read_model_file(name)) for name in BUNDLED) < 10_000_000


def test_a_model_file_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for data in pickle.dumps(Trap()), rewritten("digits.weights.npy", as_npy(np.array([Trap()]))):
        with pytest.raises(UsageError, match="not a postsort model"):
            Model.from_bytes(data)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content",
    [
        as_npy(np.zeros((5, 10), np.float32)),
        as_npy(np.full((289, 10), np.nan, np.float32)),
        lambda data: data[:200],
        lambda _: bytes(200 << 20),
    ],
    ids=["wrong shape", "not numbers", "cut short", "unpacks without end"],
)
def test_a_damaged_model_is_refused(content):
    with pytest.raises(UsageError, match="damaged"):
        Model.from_bytes(rewritten("digits.weights.npy", content))


def test_a_newer_format_asks_for_an_upgrade():
    newer = rewritten("model.json", lambda data: json.dumps(json.loads(data) | {"format": 99}))
    with pytest.raises(UsageError, match="newer postsort"):
        Model.from_bytes(newer)


def test_a_missing_model_names_the_bundled_ones():
    with pytest.raises(UsageError, match="combined, svd, lsq"):
        load_model("combind")
