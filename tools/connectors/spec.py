"""The keys of a connector file, and the form of each value."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue

from tools.records import StatedAttribute

PLACEHOLDER = re.compile(r"\{(\w+)\}")
# Stands for the whole answer, where a dotted path would name a part of it.
ROOT = "."


def _like(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


Name = Annotated[str, _like("[a-z][a-z0-9_]{0,49}", "Use lower-case letters, digits and `_`")]
Dotted = Annotated[
    str, _like(r"[^\s.\[\]?*]+(\.[^\s.\[\]?*]+)*", "Give a name or a dotted path, like `a.b`")
]
FieldName = Annotated[str, _like(r"[^\s.\[\]?*]+", "Give a field that is not nested")]
Place = Annotated[
    str, _like(r"\.|[^\s.]+(\.[^\s.]+)*", "Give a dotted path, or `.` for the whole answer")
]
UrlPath = Annotated[
    str,
    _like(
        r"(?!//|.*/\.\.?(/|$))/([\w.~%:@!$&'()*+,;=/-]|\{\w+\})*",
        "Give a path such as `/devices/{device_id}`, with no host, query or `..`",
    ),
]
Variable = Annotated[
    str, _like("[A-Z][A-Z0-9_]*", "Give the name of an environment variable, not its value")
]
HeaderName = Annotated[str, _like("[A-Za-z][A-Za-z0-9_-]*", "Give a header's name")]
HeaderText = Annotated[str, _like("[ -~]*", "Use printable ASCII")]
Prose = Annotated[str, Field(min_length=1, max_length=1000)]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Paging(Spec):
    style: Literal["page", "offset", "cursor"]
    parameter: Prose
    size_parameter: Prose | None = None
    size: int = Field(100, ge=1, le=5000)
    first_page: Literal[0, 1] = 1
    total: Dotted | None = None
    next: Dotted | None = None
    from_row: Dotted | None = None


class Request(Spec):
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "GET"
    path: UrlPath | None = None
    query: dict[str, str | int | bool] = {}
    body: dict[str, JsonValue] = {}
    record: Place = ROOT
    rows: Place | None = None
    paging: Paging | None = None

    @property
    def placeholders(self) -> list[str]:
        return PLACEHOLDER.findall(self.path or "")

    @property
    def has_body(self) -> bool:
        return self.method not in ("GET", "DELETE")


class Parent(Spec):
    entity: Name
    field: Dotted


class EntitySpec(Spec):
    fields: list[Dotted] = Field(min_length=1)
    id: Dotted | None = None
    search: list[Dotted] = []
    owner: dict[StatedAttribute, Dotted] | None = None
    parent: Parent | None = None
    get: Request | None = None
    scan: Request | None = None
    inherits_salesperson: bool = False


class People(Request):
    id: Dotted
    name: Dotted
    email: Dotted | None = None
    casdoor_sub: Dotted | None = None


class ArgumentSchema(Spec):
    type: Literal["object"] = "object"
    properties: dict[str, dict[str, JsonValue]] = {}
    required: list[str] = []
    additionalProperties: Literal[False] = False


class ToolSpec(Request):
    shape: Literal["listing", "on_record", "create", "aggregate", "ownerless"] | None = None
    description: Prose
    display_name: Annotated[str, Field(max_length=100)] = ""
    entity: Name | None = None
    returns: Name | None = None
    argument: str | None = None
    arguments: ArgumentSchema = Field(default_factory=ArgumentSchema)
    send_as: dict[str, Prose] = {}
    in_query: list[str] = []
    filters: dict[str, Dotted | None] = {}
    rejects: dict[Annotated[int, Field(ge=400, le=499)], Prose] = {}
    effect: Literal["read", "write", "external"] | None = None
    requires_confirmation: bool | None = None
    seconds: int | None = Field(None, ge=1, le=180)
    of: Name | None = None
    sums: dict[FieldName, Dotted] = {}
    currency: FieldName | None = None

    @property
    def stated_effect(self) -> str:
        return self.effect or ("read" if self.method == "GET" else "write")


class Key(Spec):
    env: Variable
    header: HeaderName = "Authorization"
    prefix: HeaderText = ""


class Heading(Spec):
    """A file's top level. Entities and tools are read one by one, so that each is reported."""

    system: Name
    display_name: Annotated[str, Field(max_length=100)] = ""
    category: Name | None = None
    url_env: Variable
    base_path: UrlPath | None = None
    key: Key | None = None
    headers: dict[HeaderName, HeaderText] = {}
    people: People | None = None
    entities: dict[Name, Any] = {}
    tools: dict[Name, Any] = Field(min_length=1)
