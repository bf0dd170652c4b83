"""A keyer who works on the store directly, one transaction a step."""

import secrets

from postsort.shared.store.review import decisions, review_queue
from postsort.shared.store.review.code_checks import CodeChecks
from postsort.shared.store.review.decisions import Answer, Request

CLAIM_SECONDS = 600


class StoreDesk:
    def __init__(self, mailroom, name):
        self.name = name
        self._write = mailroom.database.write
        self._checks = CodeChecks()

    def claim(self, count=1, **options):
        with self._write() as connection:
            claimed = review_queue.claim(connection, self.name, count, CLAIM_SECONDS, **options)
        return [piece.id for piece in claimed]

    def keep(self, holding):
        with self._write() as connection:
            return review_queue.keep_claims(connection, self.name, holding, CLAIM_SECONDS)

    def answer(self, piece, code, key=None, **options):
        answer = Answer(piece, code, **options)
        with self._write() as connection:
            return decisions.answer_piece(connection, self._checks, self._request(key), answer)

    def correct(self, piece, code):
        with self._write() as connection:
            return decisions.correct_piece(connection, self._checks, self.name, Answer(piece, code))

    def reject_blanks(self, key, job_id=None):
        with self._write() as connection:
            return decisions.reject_blanks(connection, self._request(key), job_id)

    def undo(self, key):
        with self._write() as connection:
            return decisions.undo(connection, self._request(key), CLAIM_SECONDS)

    def _request(self, key):
        return Request(key or secrets.token_hex(8), self.name, self.name)
