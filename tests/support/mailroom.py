"""A database whose jobs and pieces are laid out by hand, so that no test depends on a model."""

import io
import itertools
from functools import cache

import numpy as np
import sqlalchemy as sa
from PIL import Image

from postsort.shared.names import content_hash
from postsort.shared.reading.rules import Rules
from postsort.shared.recipe import Recipe
from postsort.shared.sample import compose_code
from postsort.shared.store.clock import now
from postsort.shared.store.database import open_database
from postsort.shared.store.jobs.records import create_job
from postsort.shared.store.tables import jobs, piece_images, pieces, review_items


def as_png(page):
    png = io.BytesIO()
    Image.fromarray(page).save(png, "PNG")
    return png.getvalue()


@cache
def field_png(code="12345"):
    return as_png(compose_code(code, np.random.default_rng(0)))


class Mailroom:
    def __init__(self, url):
        self.database = open_database(url, create=True)
        self._numbers = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.database.close()

    def job(self, name="tray", urgent=False, digits=None, plan=None, directory=None, audit=0.005):
        stored = {
            role: thing.to_bytes()
            for role, thing in {"plan": plan, "directory": directory}.items()
            if thing is not None
        }
        hashes = {role: content_hash(content) for role, content in stored.items()}
        recipe = Recipe(
            rules=Rules.parse(digits),
            model="0" * 16,
            model_name="combined",
            plan=hashes.get("plan"),
            directory=hashes.get("directory"),
            audit_share=audit,
            digit_threshold=0.2,
            code_threshold=0.5,
            digit_target=0.001,
            code_target=0.005,
        )
        contents = {hashes[role]: content for role, content in stored.items()}
        with self.database.write(exclusive=True) as connection:
            job = create_job(
                connection, f"/mail/{name}", recipe, contents, name=name, priority=int(urgent)
            )
            connection.execute(jobs.update().filter_by(id=job.id).values(listed=True))
        return job

    def waiting(self, job, count=1, png=None, item=None, turn=0, **columns):
        """Add pieces for review, guessed as 12345 or else 12845. Returns their ids.

        `item` has further columns of their entries in the queue.
        """
        reading = {"status": "review", "reason": "low_margin", "detail": "It may be 12845."}
        return self._add(job, count, reading | columns, "review", png, item, turn)

    def blank(self, job, count=1):
        png = as_png(np.full((80, 300), 255, np.uint8))
        nothing = dict.fromkeys(["guess", "runner_up", "margin"])
        return self.waiting(job, count, png, reason="blank", detail="No ink.", **nothing)

    def accepted(self, job, count=1, code="12345", audit=False, **columns):
        reading = {"status": "accepted", "guess": code, "code": code, "bin": code[:3], "margin": 1}
        return self._add(job, count, reading | columns, "audit" if audit else None, None)

    def failed(self, job):
        return self._add(job, 1, {"status": "failed", "reason": "undecodable"}, None, None)

    def sql(self, statement, **parameters):
        with self.database.write() as connection:
            result = connection.execute(sa.text(statement), parameters)
            return [tuple(row) for row in result] if result.returns_rows else None

    def row(self, piece_id):
        """Status, code, bin and keyer."""
        query = "SELECT status, code, bin, reviewed_by FROM results WHERE id = :id"
        return self.sql(query, id=piece_id)[0]

    def change(self, table, *conditions, **values):
        with self.database.write() as connection:
            connection.execute(table.update().where(*conditions).values(**values))

    def expire_claims(self):
        self.change(review_items, review_items.c.claimed_by.is_not(None), claimed_until=now(-1))

    def _add(self, job, count, columns, kind, png, entry=None, turn=0):
        usual = {"job_id": job.id, "page": 1, "guess": "12345", "runner_up": "12845", "margin": 0.1}
        rows = [
            usual | {"source": f"scan-{number:06}.png", "digest": number} | columns
            for number in itertools.islice(self._numbers, count)
        ]
        insert = pieces.insert().values(created_at=now(), updated_at=now()).returning(pieces.c.id)
        with self.database.write() as connection:
            ids = sorted(connection.scalars(insert, rows))
            if kind:
                item = {"job_id": job.id, "kind": kind, "priority": job.priority}
                if kind == "review" and columns["reason"] == "low_margin":
                    item["doubt"] = (0.4, 0.15, 0.6, 0.85)
                item |= entry or {}
                image = {"content": png or field_png(), "turn": turn}
                for table, values in ((review_items, item), (piece_images, image)):
                    connection.execute(table.insert(), [values | {"piece_id": n} for n in ids])
        return ids
