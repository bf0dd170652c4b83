"""A mail room's day, from the trays to the bill. Every command must give the same counts."""

import json
from collections import Counter

from tests.support.letters import CODES, back, front, write_document, write_sides

A, B, C, D, E, F = CODES
WRONG_PLAN = "prefix,bin\n123,East\n606,East\n331,East\n021,East\n"
RIGHT_PLAN = "prefix,bin\n123,East\n606,Middle\n972,West\n802,West\n021,East\n"
PICKLIST = [
    ("morning", 1, "accepted", A, "East"),
    ("morning", 2, "accepted", B, "Middle"),
    ("morning", 3, "reviewed", C, "West"),
    ("morning", 4, "reviewed", B, "Middle"),
    ("morning", 5, "rejected", None, None),
    ("morning", 6, "failed", None, None),
    ("noon.pdf", 1, "accepted", E, "West"),
    ("noon.pdf", 2, "review", None, None),
    ("noon.pdf", 3, "review", None, None),
    ("noon.pdf", 4, "accepted", F, "East"),
]
STATUS_OF = {
    "accepted": "accepted",
    "keyed": "reviewed",
    "rejected": "rejected",
    "failed": "failed",
    "waiting": "review",
}


def test_two_duplex_trays_are_sorted_by_a_wrong_plan_keyed_redone_picked_and_billed(
    local, tmp_path
):
    def table(*words):
        return json.loads(local.run(*words, "--format", "json").stdout)

    morning = [front(A), back(), back("sender"), front(B), front(C), back("stock")]
    morning += [front(""), back("sender"), back(), back(), front(A), back()]
    write_sides(tmp_path / "day/morning", morning)[10].write_bytes(b"")
    noon = [back(), front(E), front(D), back(), front(A), front(B), front(F)]
    write_document(tmp_path / "day/noon.pdf", noon)
    (tmp_path / "wrong.csv").write_text(WRONG_PLAN)
    (tmp_path / "right.csv").write_text(RIGHT_PLAN)

    options = "--duplex", "--plan", "wrong.csv", "--audit", 0
    summary = local.run("submit", "day", *options, status=3).stdout
    assert "10 pieces" in summary and "1 side without a partner: noon.pdf page 7" in summary
    ids = [line["id"] for line in table("picklist")]
    local.run("review", "set", ids[2], C, "--insist", "--keyer", "desk one")
    local.run("review", "set", ids[3], B, "--keyer", "desk one")
    local.run("review", "reject", ids[4], "--keyer", "desk two")
    bins_before = {row["id"]: row["bin"] for row in table("results")}

    summary = local.run("redo", "day", "--plan", "right.csv", status=3).stdout
    rows, picklist = table("results"), table("picklist")
    assert sum(row["bin"] != bins_before[row["id"]] for row in rows) == 5
    assert "5 pieces changed bin, of 10" in summary
    columns = "tray", "position", "status", "code", "bin"
    assert [tuple(line[name] for name in columns) for line in picklist] == PICKLIST
    assert [line["id"] for line in picklist] == [row["id"] for row in rows] == ids
    assert [line["id"] for line in table("picklist", "--bin", "West")] == [ids[2], ids[6]]

    statuses = Counter(row["status"] for row in rows)
    for by, sizes in {"job": [10], "tray": [6, 4]}.items():
        report = table("report", "--by", by)
        assert [line["pieces"] for line in report] == sizes
        totals = {status: sum(line[name] for line in report) for name, status in STATUS_OF.items()}
        assert totals == statuses
    assert sum(line["pieces"] for line in table("report", "--by", "day")) == 10
    keyers = {line["keyer"]: line["pieces"] for line in table("report", "--by", "keyer")}
    assert keyers == {"desk one": 2, "desk two": 1}

    bins = table("bins")
    assert sum(line["count"] for line in bins) == 10
    in_bins = {line["bin"]: line["count"] for line in bins if line["kind"] == "bin"}
    assert in_bins == Counter(row["bin"] for row in rows if row["bin"])
    assert "2 for review" in local.run("review", "list").output
    events = map(json.loads, local.run("events").stdout.splitlines())
    followed = {event["id"]: (event["status"], event["bin"]) for event in events}
    assert followed == {row["id"]: (row["status"], row["bin"]) for row in rows}
