"""The gateway's answers. They are plain JSON values; times are ISO 8601 text."""

from typing import Any, Literal, NotRequired, TypedDict

Row = dict[str, Any]
RunState = Literal[
    "plan_ready", "blocked", "executing", "completed", "partial", "failed", "cancelled"
]


class User(TypedDict):
    id: str
    username: str
    display_name: str
    email: str


class Me(TypedDict):
    user: User
    roles: list[str]
    casdoor_sub: str | None
    department_id: str | None
    region: str | None


class Capability(TypedDict):
    key: str
    category: str
    display_name: str
    description: str
    input_schema: dict[str, Any]
    allowed: bool


class Meta(TypedDict):
    request_id: str
    filtered_count: int | None
    dropped_count: int | None
    masked_fields: list[str]
    next_cursor: NotRequired[str | None]
    total: NotRequired[int | None]
    incomplete: NotRequired[str | None]


class Answer(TypedDict):
    # A list of rows for a list, and otherwise one row.
    data: Any
    meta: Meta


class Wish(TypedDict):
    tool: str
    params: NotRequired[dict[str, Any]]


class Failure(TypedDict):
    code: str
    message: str
    request_id: str
    details: dict[str, Any]


class Action(TypedDict):
    tool: str
    display_name: str
    params: dict[str, Any]
    record: str | None
    requires_confirmation: bool
    state: Literal["pending", "running", "completed", "failed", "unknown", "skipped"]
    result: Answer | None
    withheld: str | None
    error: Failure | None


class Possibility(TypedDict):
    tool: str
    display_name: str
    examples: list[str]


class Run(TypedDict):
    id: str
    state: RunState
    reason: str | None
    origin: Literal["text", "actions", "call"]
    request: str | None
    requires_confirmation: bool
    approval_url: str
    created_at: str
    expires_at: str | None
    finished_at: str | None
    actions: list[Action]
    possible: list[Possibility]
