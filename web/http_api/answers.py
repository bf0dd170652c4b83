"""The shapes of the answers, for the description. The commands' own code makes the values."""

from datetime import datetime
from typing import Any, get_args

from marshmallow import Schema, fields, validate

from postsort.shared.statuses import Status
from postsort.shared.store.change_log import Change
from postsort.shared.store.clock import Moment
from postsort.shared.store.jobs.progress import State
from postsort.shared.store.review.audit import Missorts
from postsort.shared.store.review.backlog import Backlog
from postsort.shared.store.tables import results
from postsort.web.http_api.errors import CAUSES

_FIELDS: dict[object, type[fields.Field[Any]]] = {
    int: fields.Integer,
    float: fields.Float,
    str: fields.String,
    datetime: fields.DateTime,
}
_NEVER_NULL = ("id", "job", "source", "page", "status", "model", "created_at", "updated_at")


def _one_of(words: Any, meaning: str) -> fields.String:
    check = validate.OneOf(list(map(str, words)))
    return fields.String(required=True, validate=check, metadata={"description": meaning})


def _always(kind: Any, meaning: str, *inner: Any, **options: Any) -> Any:
    return kind(*inner, required=True, metadata={"description": meaning}, **options)


def _result_columns(required: bool) -> dict[str, Any]:
    """Taken from the view, so that a new column is described by itself."""
    columns: dict[str, Any] = {}
    for column in results.c:
        kind = datetime if isinstance(column.type, Moment) else column.type.python_type
        may_be_null = column.name not in _NEVER_NULL
        columns[column.name] = _FIELDS[kind](required=required, allow_none=may_be_null)
    columns["status"].validators.append(validate.OneOf(list(map(str, Status))))
    return columns


def _figures_of(figures: type) -> type[Schema]:
    """The schema of a dataclass of numbers, times and words."""
    found: dict[str, Any] = {}
    for name, kind in figures.__annotations__.items():
        kinds = get_args(kind) or (kind,)
        if Ellipsis in kinds:
            found[name] = fields.List(_FIELDS[kinds[0]](), required=True)
        else:
            field = _FIELDS.get(kinds[0], fields.String)
            found[name] = field(required=True, allow_none=type(None) in kinds)
    return Schema.from_dict(found, name=figures.__name__)


Row = Schema.from_dict(_result_columns(required=True), name="Row")
Event = Schema.from_dict(
    {
        "seq": _always(fields.Integer, "It only grows."),
        "kind": _one_of(Change, "A deleted piece has only `seq`, `kind` and `id`."),
        **_result_columns(required=False),
        "id": fields.Integer(required=True),
    },
    name="Event",
)
Counts = Schema.from_dict({str(s): fields.Integer(required=True) for s in Status}, name="Counts")


class Error(Schema):
    error = _always(fields.String, "What went wrong, for a person.")
    cause = _one_of(CAUSES, "What went wrong, for a program.")


class Stored(Schema):
    job = _always(fields.Integer, "The job's number.")
    upload = _always(fields.String, "The same for the same file names and bytes.")
    pieces = _always(fields.Integer, "How many pieces the files hold.")
    location = _always(fields.String, "Where to ask for their rows.")


class Sorted(Stored):
    results = _always(fields.List, "In the order of the files and pages.", fields.Nested(Row))


class JobStatus(Schema):
    id = fields.Integer(required=True)
    name = fields.String(required=True, allow_none=True)
    path = _always(fields.String, "Its folder; null if it takes uploads.", allow_none=True)
    state = _one_of(get_args(State), "A job of uploads is finished whenever none waits.")
    priority = _one_of(("normal", "high"), "With high, the job goes past others.")
    listed = _always(fields.Boolean, "False while its folder may hold files not yet counted.")
    pieces = fields.Integer(required=True)
    unread = _always(fields.Integer, "The pieces that have no row yet.")
    counts = _always(fields.Nested, "The rows of each status.", Counts)
    model = fields.String(required=True)
    model_name = fields.String(required=True)
    code_lengths = fields.String(required=True)
    created_at = fields.DateTime(required=True)
    resume = _always(fields.String, "The command that does what is missing.", allow_none=True)
    country = fields.String(required=True)
    review = _always(fields.Nested, "What waits for keyers.", _figures_of(Backlog))
    missorts = _always(fields.Nested, "What the audits found.", _figures_of(Missorts))


class _Page(Schema):
    after = _always(fields.Integer, "Send this as `after` to get what follows.")
    more = _always(fields.Boolean, "False on the last page.")


class ResultsPage(_Page):
    results = _always(fields.List, "By job, and then in feed order.", fields.Nested(Row))


class EventsPage(_Page):
    events = _always(fields.List, "To be applied in this order.", fields.Nested(Event))
