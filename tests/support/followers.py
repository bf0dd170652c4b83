"""A copy of `results` that is kept from the change feed alone."""

import io
import json

from postsort.shared.exports.text_formats import write_json
from postsort.shared.store.reports.events import PAGE_EVENTS, read_events
from postsort.shared.store.reports.results import Filter, all_results
from postsort.shared.store.snapshots import snapshot


def exported_rows(database):
    """What `results --format json` gives, by id."""
    file = io.BytesIO()
    with snapshot(database) as connection, all_results(connection, Filter()) as table:
        write_json(table, file)
    return {row["id"]: row for row in json.loads(file.getvalue())}


class Follower:
    def __init__(self):
        self.rows = {}
        self.seq = 0

    def apply(self, events):
        for event in events:
            assert self.seq < event["seq"] < 2**53
            self.seq = event["seq"]
            row = {name: value for name, value in event.items() if name not in ("seq", "kind")}
            if event["kind"] == "changed":
                self.rows[row["id"]] = row
            else:
                assert event["kind"] == "deleted" and list(row) == ["id"]
                self.rows.pop(row["id"], None)
        return self

    def apply_lines(self, text):
        """A last line without its end, as a kill leaves it, is passed over."""
        return self.apply(map(json.loads, text.split("\n")[:-1]))

    def read_page(self, database, limit=PAGE_EVENTS):
        page = read_events(database, self.seq, limit)
        assert len(page.events) <= limit
        self.apply(page.events)
        return page

    def catch_up(self, database, limit=PAGE_EVENTS):
        while self.read_page(database, limit).more:
            pass
        return self
