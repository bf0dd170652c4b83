"""What a request may say. These schemas both check requests and describe them."""

import re
from typing import Any, ClassVar

from flask import Request
from flask_smorest.fields import Upload
from marshmallow import RAISE, Schema, ValidationError, fields, validate
from webargs.flaskparser import FlaskParser
from werkzeug.datastructures import CombinedMultiDict, FileStorage
from werkzeug.exceptions import RequestEntityTooLarge

from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.reading.model.files import BUNDLED
from postsort.shared.reading.rules import LONGEST_CODE
from postsort.shared.statuses import Status
from postsort.shared.store.reports.events import LARGEST_SEQ
from postsort.web.http_api import limits

_LENGTH = "|".join(map(str, range(1, LONGEST_CODE + 1)))
_LENGTHS = f"({_LENGTH})(-({_LENGTH}))?"
_FRACTION = r"(0|1|1\.0+|0?\.[0-9]+)"
_TEXT = r"[^\x00]"
_MONTH_AND_DAY = (
    "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
)
_DATE = f"(19|20)[0-9]{{2}}-({_MONTH_AND_DAY})|(19|20)(0[48]|[2468][048]|[13579][26])-02-29"
_HOUR_AND_MINUTE = "([01][0-9]|2[0-3]):[0-5][0-9]"
_CLOCK = rf"[T ]{_HOUR_AND_MINUTE}(:[0-5][0-9](\.[0-9]{{1,9}})?)?(Z|[+-]{_HOUR_AND_MINUTE})?"
_AGE = r"[0-9]{1,4}(\.[0-9]+)?[smhdw]|[0-9]{5,7}[sm]"
_HOW_MANY_FILES = f"Send 1 to {limits.MOST_FILES:,} files, each with a file name."


class Parser(FlaskParser):
    """It refuses what it does not know: a misspelt option must not pass for none."""

    DEFAULT_VALIDATION_STATUS = 400
    DEFAULT_UNKNOWN_BY_LOCATION: ClassVar = dict.fromkeys(("query", "files", "path"), RAISE)  # type: ignore[misc]

    def load_querystring(self, req: Request, schema: Schema) -> Any:
        return self._once_each(req.args, schema)

    def load_files(self, req: Request, schema: Schema) -> Any:
        req.max_content_length = limits.LARGEST_UPLOAD_BYTES
        req.max_form_parts = limits.MOST_FILES + len(schema.fields) - 1
        try:
            parts: Any = CombinedMultiDict([req.files, req.form])
        except RequestEntityTooLarge:
            if (req.content_length or 0) > limits.LARGEST_UPLOAD_BYTES:
                raise
            # The body has too many parts, or a large one that has no file name.
            raise ValidationError({"file": [_HOW_MANY_FILES]}) from None
        return self._once_each(parts, schema)

    def _once_each(self, given: Any, schema: Schema) -> Any:
        for name, field in schema.fields.items():
            if len(given.getlist(name)) > 1 and not isinstance(field, fields.List):
                raise ValidationError({name: ["Give it only once."]})
        return self._makeproxy(given, schema)


class _Whole(validate.Regexp):
    """Python's $ would let a line break through at the end."""

    def __call__(self, value: Any) -> Any:
        if not re.fullmatch(self.regex, value):
            raise ValidationError(self.error)
        return value


def _text(pattern: str, meaning: str, **options: Any) -> fields.String:
    check = _Whole(f"^({pattern})$", error=f"Not valid. {meaning}")
    return fields.String(validate=check, metadata={"description": meaning}, **options)


def _choice(choices: Any, meaning: str) -> fields.String:
    return fields.String(validate=validate.OneOf(list(choices)), metadata={"description": meaning})


def _any_of(value: fields.String) -> Any:
    check = validate.Length(max=limits.MOST_FILTER_VALUES)
    return fields.List(value, validate=check, metadata=value.metadata)


def _number(low: float | None, high: float | None, meaning: str, **options: Any) -> fields.Float:
    check = validate.Range(low, high)
    return fields.Float(validate=check, metadata={"description": meaning}, **options)


def _count(low: int, high: int, meaning: str, default: int) -> fields.Integer:
    check = validate.Range(low, high)
    return fields.Integer(validate=check, load_default=default, metadata={"description": meaning})


def _time(meaning: str) -> fields.String:
    forms = "A date, a time (in UTC unless it names a zone), or an age such as 2h."
    return _text(f"({_DATE})({_CLOCK})?|{_AGE}", f"{meaning} {forms}")


def _page_size() -> fields.Integer:
    return _count(1, limits.MOST_PAGE_ROWS, "The most on one page.", limits.USUAL_PAGE_ROWS)


def _file(meaning: str) -> Any:
    def check(part: object) -> None:
        if not isinstance(part, FileStorage):
            raise ValidationError(
                "Send it as a file with a name, as curl's -F file=@scan.jpg does."
            )

    return Upload(validate=check, metadata={"description": meaning})


class Nothing(Schema):
    pass


class JobPath(Schema):
    name = _text(
        rf"[^/\x00-\x1f\x7f-\x9f]{{1,{limits.LONGEST_JOB_NAME}}}",
        f"The job's name: up to {limits.LONGEST_JOB_NAME} characters, with no slash or control.",
        required=True,
    )


class UploadPath(JobPath):
    upload = _text("[0-9a-f]{32}", "The `upload` of the answer to the POST.", required=True)


class Wait(Schema):
    wait = _number(0, limits.LONGEST_WAIT_SECONDS, "Seconds to wait for the rows.", load_default=0)


class UploadQuery(Wait):
    priority = _choice(("normal", "high"), "With high, the job goes past others for keyers too.")
    model = _choice(BUNDLED, "A bundled model.")
    country = _choice([*COUNTRIES, *map(str.lower, COUNTRIES)], "Whose codes to read.")
    digits = _text(f"{_LENGTHS}(,{_LENGTHS})*", "The code lengths allowed, such as 5, 4,5 or 2-8.")
    min_margin = _number(0, None, "Send smaller margins to review.")
    bin_column = _text(f"{_TEXT}+", "The column of the `plan` part that holds the bin.")
    region = _text(
        f"{_FRACTION}(,{_FRACTION}){{3}}", "The part to read: LEFT,TOP,RIGHT,BOTTOM, as fractions."
    )
    rotate = _number(-360, 360, "Degrees to turn each page clockwise.")
    audit = _number(0, 1, "The share of accepted pieces that a person keys blind.")
    duplex = fields.Boolean(
        truthy={"true", "True", "1"},
        falsy={"false", "False", "0"},
        metadata={"description": "Two images of one request are the two sides of one piece."},
    )


class UploadParts(Schema):
    error_messages: ClassVar = {"unknown": "Unknown part. Options go in the query string."}  # type: ignore[misc]

    file = fields.List(
        _file("A scan. Its file name becomes the `source` of its rows."),
        required=True,
        validate=validate.Length(1, limits.MOST_FILES, error=_HOW_MANY_FILES),
        error_messages={"required": "The body must be multipart/form-data with such a part."},
    )
    plan = _file("The job's sort plan.")
    directory = _file("The job's directory of valid codes.")


class ResultsQuery(Schema):
    job = _any_of(_text(f"{_TEXT}+", "Only these jobs, each by its name or number."))
    status = _any_of(_choice(map(str, Status), "Only these statuses."))
    code = _any_of(_text(f"[0-9]([ -]?[0-9]){{0,{LONGEST_CODE - 1}}}", "Only these trusted codes."))
    bin = _any_of(_text(f"{_TEXT}*", "Only these bins."))
    source = _any_of(_text(f"{_TEXT}*", "Only files whose name begins with one of these."))
    max_margin = _number(None, None, "Only margins up to this.")
    since = _time("Only rows updated since then.")
    until = _time("Only rows updated before then, or by the end of a date.")
    after = _count(0, LARGEST_SEQ, "The `after` of the page before; 0 for the first page.", 0)
    limit = _page_size()


class EventsQuery(Schema):
    after = _count(0, LARGEST_SEQ, "Only changes after this `seq`; 0 for all.", 0)
    limit = _page_size()
