import os
import random
import re
from itertools import groupby

import pytest

from postsort.shared.feed_order import feed_key, feed_keys, feed_order, queue_key, tray_of
from postsort.shared.names import stored_name


@pytest.mark.parametrize(
    "names",
    [
        ["scan.png", "scan0.png", "scan2.png", "scan10.png", "scan19.png", "scan190.png"],
        ["scan01a", "scan1a", "scan001b", "scan2", "scan010"],
        [f"{number}.png" for number in (10**8 - 1, 10**8, 10**9, 10**19, 10**99, 10**200)],
        ["t01/2", "t01/10", "t1/1", "t1/3", "t2/1", "t2/9/1", "t2/10", "t2 b/1", "t10/1"],
        ["a/z", "a\x01", "a\x02", "a\x03", "a-b", "a.png", "b"],
        ["é2", "é10", *map(os.fsdecode, [b"\x8002", b"\x803", b"\x8010", b"\xe91"])],
    ],
)
def test_names_come_as_the_letters_lie(names):
    sources = [stored_name(name) for name in names]
    backwards = sources[::-1]
    assert sorted(backwards, key=feed_order) == sources


def test_a_files_pages_stay_together():
    pieces = [("01.tif", 2), ("01.tif", 10), ("1.tif", 1)]
    backwards = pieces[::-1]
    assert sorted(backwards, key=lambda piece: feed_order(*piece)) == pieces
    assert sorted(backwards, key=lambda piece: queue_key(*piece)) == pieces


def test_keys_sort_random_paths_as_plain_lists_of_numbers_do():
    def plainly(path):
        *folders, file = path.split("/")
        above = [(words(name), re.findall("[0-9]+", name)) for name in folders]
        return [*above, (words(file), [])], path

    def words(name):
        found = re.findall(r"[0-9]+|.", name)
        return [("0", int(word)) if word.isdigit() else (word, 0) for word in found]

    chance = random.Random(1)
    parts = ["0", "0", "1", "9", "12345678", "a", "B", ".", " ", "é", "\x01", "\x02"]

    def name():
        return "".join(chance.choices(parts, k=chance.randint(1, 4)))

    paths = ["/".join(name() for _ in range(chance.randint(1, 3))) for _ in range(5000)]
    ordered = sorted(paths, key=feed_order)
    assert ordered == sorted(paths, key=plainly)
    assert feed_keys(paths) == [feed_key(path) for path in paths]
    tops = [top for top, _ in groupby("".join(path.partition("/")[:2]) for path in ordered)]
    assert len(tops) == len(set(tops))


def test_a_tray_is_a_folder_or_a_file_of_many_pages():
    assert tray_of("monday/tray1/scan1.png", many_pages=False) == "monday/tray1"
    assert tray_of("monday/tray2.tif", many_pages=True) == "monday/tray2.tif"
    assert tray_of("scan1.png", many_pages=False) == "."
