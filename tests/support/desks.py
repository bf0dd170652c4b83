"""A keyer who works on the store directly, one transaction a step."""

import secrets

from postsort.shared.store.review import decisions, review_queue, undoing
from postsort.shared.store.review.code_checks import CodeChecks
from postsort.shared.store.review.decisions import Answer, Request
from postsort.shared.store.review.review_queue import Desk

CLAIM_SECONDS = 600


def digest_of(mailroom, piece):
    return mailroom.sql("SELECT digest FROM pieces WHERE id = :id", id=piece)[0][0]


class StoreDesk:
    def __init__(self, mailroom, name):
        self.name = name
        self._desk = Desk(name, "page")
        self._mailroom = mailroom
        self._write = mailroom.database.write
        self._checks = CodeChecks()

    def claim(self, count=1, **options):
        with self._write() as connection:
            claimed = review_queue.claim(connection, self._desk, count, CLAIM_SECONDS, **options)
        return [piece.id for piece in claimed]

    def keep(self, holding):
        with self._write() as connection:
            return review_queue.keep_claims(connection, self._desk, holding, CLAIM_SECONDS)

    def sign_out(self):
        with self._write() as connection:
            review_queue.release_claims(connection, self._desk.sign_in)

    def answer(self, piece, code, key=None, **options):
        answer = Answer(piece, digest_of(self._mailroom, piece), code, **options)
        with self._write() as connection:
            return decisions.answer_piece(connection, self._checks, self._request(key), answer)

    def correct(self, piece, code):
        answer = Answer(piece, digest_of(self._mailroom, piece), code)
        with self._write() as connection:
            return decisions.correct_piece(connection, self._checks, self.name, answer)

    def reject_blanks(self, key, job_id=None):
        with self._write() as connection:
            shown, _ = decisions.waiting_blanks(connection, self._desk, job_id, (), 100)
            return decisions.reject_blanks(connection, self._request(key), shown)

    def last_request(self, passed_over=()):
        with self._write() as connection:
            last = undoing.last_answer(connection, self.name, passed_over)
        return last and last.request

    def undo(self, key):
        with self._write() as connection:
            return undoing.undo(connection, self._request(key), CLAIM_SECONDS)

    def _request(self, key):
        return Request(key or secrets.token_hex(8), self.name, self._desk)
