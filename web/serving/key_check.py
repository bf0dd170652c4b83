"""Check the key of a large upload on its headers, so that a stranger's body never reaches the disk.

The guard checks it again once the body is there, as it does for every request.
"""

from collections.abc import Callable
from dataclasses import dataclass

from flask import Flask, Response
from werkzeug.datastructures import Authorization
from werkzeug.exceptions import Unauthorized

from postsort.shared.errors import PostsortError
from postsort.web.guard import require_key
from postsort.web.http_api.errors import explain_to_system


@dataclass(frozen=True)
class KeyCheck:
    """A task for waitress's threads, since its one loop must not wait for the database."""

    app: Flask
    authorization: str | None
    tell: Callable[[Response | None], None]
    """Gets the refusal, or None if the body may come."""

    def service(self) -> None:
        refusal = None
        with self.app.app_context():
            try:
                require_key(Authorization.from_header(self.authorization))
            except (Unauthorized, PostsortError) as error:
                refusal = explain_to_system(error)
            finally:
                self.tell(refusal)
