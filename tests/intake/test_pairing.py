"""Which images become the two sides of one piece."""

import random
from itertools import count, islice

import pytest

from postsort.shared.intake.paired_before import Role
from postsort.shared.intake.pairing import Pairing
from postsort.shared.transport.payloads import Scan, pack, unpack

PNG = b"\x89PNG\r\n\x1a\n"


def pages_of(name, number):
    if name.endswith(".png"):
        return [Scan(name, 1, 1, PNG)][:number]
    return [Scan(name, page, -page, PNG) for page in range(1, number + 1)]


def places(scan):
    return tuple((side.name, side.page) for side in scan.sides)


class Before:
    """What a job remembers of its pairs."""

    def __init__(self):
        self.roles = {}

    def look_up(self, names):
        pass

    def role_of(self, scan):
        return self.roles.get(scan.name)

    def add(self, scan):
        role = Role(scan.name, scan.back and scan.back.name)
        self.roles |= {side.name: role for side in scan.sides}


@pytest.mark.parametrize("seed", range(30))
def test_the_pairs_are_the_same_however_the_files_are_spread_over_listings(seed):
    rng = random.Random(seed)
    files, expected = {}, set()
    for tray in ("a", "b/c"):
        for number in range(1, rng.randint(2, 25)):
            kinds = [*[("png", 1)] * 6, ("tif", rng.randint(2, 5)), ("txt", 0)]
            suffix, pages = rng.choice(kinds)
            files[f"{tray}/scan{number}.{suffix}"] = pages
        singles = [(name, 1) for name in files if name.startswith(tray) and files[name] == 1]
        documents = [[(name, page + 1) for page in range(n)] for name, n in files.items() if n > 1]
        for run in (singles, *documents):
            expected |= {tuple(run[at : at + 2]) for at in range(0, len(run), 2)}

    names, before, pieces, done = list(files), Before(), {}, 0
    while done < len(names):
        new = names[done : (done := done + rng.randint(1, 6))]
        listed = rng.sample(names[:done], len(names[:done]))
        pairing = Pairing(lambda name: (b"", pages_of(name, files[name])), before)
        scans = [scan for _, scans in pairing.pieces(new, listed) for scan in scans]
        for scan in unpack(pack(scans)) if scans else ():
            pieces[places(scan)[0]] = places(scan)
            before.add(scan)
    assert set(pieces.values()) == expected


def test_a_long_document_is_paired_as_its_pages_come():
    numbers = count(1)
    endless = (Scan("tray.pdf", page, -page, PNG) for page in numbers)
    _, scans = next(Pairing(lambda _: (b"", endless)).pieces(["tray.pdf"]))
    assert [scan.back.page for scan in islice(scans, 500)] == list(range(2, 1001, 2))
    assert next(numbers) == 1001
