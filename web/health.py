"""GET /healthz. It needs no key, so it tells nothing but whether all is well."""

from flask import Blueprint, Response, current_app
from flask.blueprints import BlueprintSetupState

from postsort.shared.monitoring.health import HealthProbe

routes = Blueprint("health", __name__)


@routes.record_once
def _start(state: BlueprintSetupState) -> None:
    state.app.extensions[__name__] = HealthProbe(state.app.extensions["postsort"].database)


@routes.get("/healthz")
def health() -> Response:
    if current_app.extensions[__name__].is_healthy():
        return Response("ok\n", mimetype="text/plain")
    return Response("unavailable\n", 503, mimetype="text/plain")
