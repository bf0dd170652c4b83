import pytest

from postsort.shared.transport.payloads import DamagedPayload, Failure, Scan, pack, unpack

SCANS = [
    Scan("a\nb \udcff.png", 1, 2**63 - 1, b"\n\0image"),
    Scan("tray.tif", 20_000, -(2**63), b"", Failure("undecodable", 'it says "no"')),
    Scan("empty.png", 1, 0, b""),
]


def test_a_batch_arrives_as_it_was_sent():
    assert unpack(pack(SCANS)) == SCANS


def test_a_batch_that_is_cut_short_anywhere_is_refused():
    payload = pack(SCANS)
    for length in range(len(payload)):
        with pytest.raises(DamagedPayload):
            unpack(payload[:length])
