"""What a policy file holds."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)
from pydantic_core import PydanticCustomError

# A whole number reads back as it was typed. 1.10 would not, so it must be quoted.
Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Records = Annotated[str, Field(pattern=r"^[^/]+/[^/]+$")]


def _no_number(value: Any) -> Any:
    # Pydantic would read 20270301120000 as milliseconds since 1970, which is the year 2612.
    if re.fullmatch(r"[-+]?[.\d]+", str(value)):
        raise PydanticCustomError("moment", "Write a time as 2099-01-01T00:00:00+08:00")
    return value


Moment = Annotated[AwareDatetime, BeforeValidator(_no_number)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Keyed(Part):
    """Written as its first field alone when there is no more to say."""

    @model_validator(mode="before")
    @classmethod
    def _from_key(cls, value: Any) -> Any:
        return {next(iter(cls.model_fields)): value} if isinstance(value, str) else value

    @model_serializer(mode="wrap")
    def _to_key(self, serialize: SerializerFunctionWrapHandler) -> Any:
        written = serialize(self)
        return next(iter(written.values())) if len(written) == 1 else written


class Grant(Keyed):
    tool: Annotated[str, Field(min_length=1)]
    constraints: JsonValue = None
    expires_at: Moment | None = None


class Holding(Keyed):
    role: str
    expires_at: Moment | None = None


class Scope(Part):
    records: Records
    # People are given by username.
    where: dict[str, JsonValue]
    expires_at: Moment | None = None


class RoleRules(Part):
    name: Text | None = None
    description: Text | None = None
    allow: list[Grant] = []
    deny: list[Grant] = []
    scopes: list[Scope] = []


class UserRules(Part):
    # These are left as they are if the file does not state them.
    display_name: Text | None = None
    email: str | None = None
    casdoor_sub: Text | None = None
    is_active: bool | None = None
    accounts: list[Annotated[str, Field(pattern=r"^[^:]+:.+$")]] | None = None

    tenant_id: Text = ""
    customer_id: Text = ""
    department_id: Text = ""
    region: Text = ""
    roles: list[Holding] = []
    allow: list[Grant] = []
    deny: list[Grant] = []
    scopes: list[Scope] = []


class FieldRule(Part):
    records: Records
    field: str
    policy: Literal["drop", "mask", "hash", "scrub"]
    seen_by: list[str] = []


class SystemSettings(Part):
    is_enabled: bool | None = None
    auto_map: bool | None = None


class ToolSettings(Part):
    is_enabled: bool | None = None
    requires_confirmation: bool | None = None


class Expectation(Part):
    user: Text
    tool: str
    record: Text = ""
    field: str = ""
    allowed: bool


class Document(Part):
    """A section that the file leaves out is left alone."""

    systems: dict[str, SystemSettings] | None = None
    tools: dict[str, ToolSettings] | None = None
    roles: dict[str, RoleRules] | None = None
    fields: list[FieldRule] | None = None
    users: dict[Text, UserRules] | None = None
    expect: list[Expectation] = []
