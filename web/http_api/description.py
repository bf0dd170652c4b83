"""Add the API to the application, with the OpenAPI description that its routes generate."""

from flask import Flask
from flask_smorest import Api

from postsort.web.http_api.answers import Error
from postsort.web.http_api.limits import PREFIX
from postsort.web.http_api.routes import routes

_KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "What `postsort users add NAME --role system` prints.",
}


class _Api(Api):
    ERROR_SCHEMA = Error
    DEFAULT_ERROR_RESPONSE_NAME = None

    def _register_error_handlers(self) -> None:
        """The application has its own, which serve the pages too."""


def add_api(app: Flask) -> None:
    app.config["OPENAPI_URL_PREFIX"] = PREFIX
    about = {"title": "postsort", "version": "1", "openapi_version": "3.0.3"}
    api = _Api(app, spec_kwargs={**about, "security": [{"key": []}]})
    api.spec.components.security_scheme("key", _KEY)
    api.register_blueprint(routes)
