"""The sample is fair to every piece, and its pieces are those that `submit` would make."""

import random
from collections import Counter

import numpy as np
import pytest

from postsort.shared.dry_run.sampling import SAMPLE_PIECES, Sampler
from postsort.shared.intake.folder import Folder
from postsort.shared.intake.listing import Listing
from postsort.shared.intake.pairing import Pairing
from tests.support.letters import write_document
from tests.support.scans import write_page


def pages(count):
    return [np.full((8, 8), number % 256, np.uint8) for number in range(count)]


def copies(folder, count, suffix):
    content = write_page(folder / f"0{suffix}", pages(1)[0]).read_bytes()
    for number in range(1, count):
        (folder / f"{number}{suffix}").write_bytes(content)


@pytest.mark.parametrize("duplex", [False, True])
def test_one_long_file_among_thousands_gets_its_share(tmp_path, duplex):
    copies(tmp_path / "pictures", 2000, ".png")
    copies(tmp_path / "faxes", 1000, ".tif")
    write_document(tmp_path / "faxes/long.tif", pages(1000))
    with Folder(tmp_path) as folder:
        sampler = Sampler(folder, Listing(tmp_path, (), ()))
        pieces, total = sampler.draw(duplex)
        assert Sampler(folder, Listing(tmp_path, (), ())).draw(duplex).pieces == pieces

    assert (total, sampler.is_counted) == (2000 if duplex else 4000, False)
    assert len(set(pieces)) == SAMPLE_PIECES
    for part, slack in ((pieces, 0.05), (pieces[:100], 0.15)):
        kinds = Counter("long" if "long" in name else name[-3:] for (name, _), *_ in part)
        shares = {kind: count / len(part) for kind, count in kinds.items()}
        assert shares == pytest.approx({"png": 0.5, "tif": 0.25, "long": 0.25}, abs=slack)
    assert 400 < np.mean([page for (name, page), *_ in pieces if "long" in name]) < 600


@pytest.mark.parametrize("seed", range(6))
def test_a_small_folder_is_drawn_whole_and_paired_as_submit_pairs_it(tmp_path, seed):
    rng = random.Random(seed)
    for number in rng.sample(range(120), 20):
        path = tmp_path / rng.choice(["", "a", "a/b"]) / f"scan{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        suffix = rng.choice([".png", ".png", ".tif", ".pdf", ".txt", ".jpg"])
        if suffix in (".txt", ".jpg"):
            path.with_suffix(suffix).write_text("no image")
        else:
            count = 1 if suffix == ".png" else rng.randint(1, 5)
            write_document(path.with_suffix(suffix), pages(count))

    names = list(Listing(tmp_path, (), ()))
    with Folder(tmp_path) as folder:
        sampler = Sampler(folder, names)
        for duplex, files in (
            (False, map(folder.load, names)),
            (True, Pairing(folder.load).pieces(names)),
        ):
            expected = sorted(scan for _, scans in files for scan in scans)
            pieces, total = sampler.draw(duplex)
            assert [scan for _, scan in sampler.load(pieces)] == expected
            assert (total, sampler.is_counted) == (len(expected), True)
