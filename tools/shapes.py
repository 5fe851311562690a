"""How an adapter describes a tool. Every tool has one of five shapes; there is no default."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

from tools.arguments import Arguments, schema_of
from tools.http import READ_SECONDS, Endpoint, Upstream
from tools.records import (
    Entity,
    Getter,
    Page,
    PageRequest,
    Person,
    RecordType,
    Row,
    StatedAttribute,
)


class Effect(StrEnum):
    READ = "read"
    WRITE = "write"
    EXTERNAL = "external"


@dataclass(frozen=True, slots=True)
class Actor:
    """Facts about who is calling that an upstream may need. It says nothing of their rights."""

    user_id: str
    is_customer: bool
    customer_id: str
    # The upstream's id of the person that an `OnRecord.person` argument names.
    person_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Children:
    """Rows that have no owner of their own and go by their parent's."""

    returns: RecordType
    parent_key: Getter
    # An argument that names one parent. That record is fetched and checked first.
    parent_argument: str | None = None


@dataclass(frozen=True, kw_only=True)
class Grouping:
    # The fields to group by for these arguments; none for the rows as they are.
    by: Callable[[Any], tuple[str, ...]]
    # The other fields of a group's row.
    total: Callable[[list[Row]], Row]


@dataclass(frozen=True, eq=False, kw_only=True)
class Listing:
    """Each row is decided by its owning record: itself, or its parent."""

    entity: Entity
    fetch: Callable[[Upstream, Any, PageRequest], Page]
    children: Children | None = None
    # The upstream's largest page, if it differs from the entity's.
    page_size: int | None = None
    # What `PageRequest.narrowed_to` means to `fetch`.
    narrows_by: StatedAttribute | Literal["parent"] | None = None
    # Whether a row meets the arguments. (`q` is the gateway's job.)
    keep: Callable[[Row, Any], bool] | None = None
    # Turns what `Entity.get` gives into a list row, which lets the map serve as an index.
    row_from_record: Callable[[Row], Row] | None = None
    # Arguments that the upstream can filter by, and whose lists add up to the one asked for.
    split: Callable[[Any], Sequence[Any]] | None = None
    # Scopes that say what "my own" means, for a list of only those rows.
    own: tuple[Mapping[str, str], ...] = ()
    grouping: Grouping | None = None

    @property
    def returns(self) -> RecordType:
        return self.children.returns if self.children else self.entity


@dataclass(frozen=True, kw_only=True)
class PersonArgument:
    """An argument that names one of the system's people: by default, the caller."""

    name: str
    is_needed: Callable[[Any, Row], bool]


@dataclass(frozen=True, kw_only=True)
class Precondition:
    """A rule of the upstream's that a field of the target decides, known before sending."""

    field: str
    # Gets the arguments and the field's value.
    holds: Callable[[Any, Any], bool]
    refusal: str


@dataclass(frozen=True, eq=False, kw_only=True)
class OnRecord:
    """The target is decided, and the result inherits that decision."""

    entity: Entity
    argument: str
    returns: RecordType
    # Gets the target. A list is paged by the gateway, and needs `ListArguments`.
    run: Callable[[Upstream, Any, Row, Actor], Row | list[Row]]
    person: PersonArgument | None = None
    precondition: Precondition | None = None


@dataclass(frozen=True, slots=True)
class FutureOwner:
    """A customer that a new record could be filed for."""

    id: str
    name: str
    customer_id: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Create:
    """The owner-to-be is decided, and the new record is mapped in the same call."""

    entity: Entity
    # The argument in which staff name the customer.
    argument: str
    # Every customer that the arguments could mean, whoever may see them.
    candidates: Callable[[Upstream, Any, Actor], Iterable[FutureOwner]]
    run: Callable[[Upstream, Any, FutureOwner], Row]
    # The record's field that holds `FutureOwner.id`.
    owner_id_field: str | None = None

    @property
    def returns(self) -> RecordType:
        return self.entity


@dataclass(frozen=True, eq=False, kw_only=True)
class Aggregate:
    """The upstream's figure for a caller who sees everything; for others, a fold of their rows."""

    entity: Entity
    returns: RecordType
    whole: Callable[[Upstream, Any], Row]
    parts: Listing
    fold: Callable[[Any, list[Row]], Row]


@dataclass(frozen=True, eq=False, kw_only=True)
class Ownerless:
    """The grant is the decision. Field policies still apply."""

    returns: RecordType
    run: Callable[[Upstream, Any, Actor], Row | list[Row]]
    # For a row with a `filename` and a `url`. A `url` of `/` and a name is a file that only this
    # can fetch (None if it is gone), and the gateway puts a link of its own there.
    download: Callable[[Upstream, str], bytes | None] | None = None
    entity: None = None


Shape = Listing | OnRecord | Create | Aggregate | Ownerless


@dataclass(frozen=True, eq=False, kw_only=True)
class Tool:
    key: str
    display_name: str
    description: str
    arguments: type[Arguments]
    effect: Effect
    shape: Shape
    # The field that each argument filters or sorts by.
    filters: Mapping[str, str] = field(default_factory=dict)
    # The value that the tool's row starts with. Admins may change it.
    requires_confirmation: bool = False
    seconds: float = READ_SECONDS

    @cached_property
    def system(self) -> str:
        return self.key.partition(".")[0]

    @cached_property
    def published_name(self) -> str:
        """The name for chat clients, whose model APIs refuse a dot."""
        return self.key.replace(".", "_")

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        return schema_of(self.arguments)


@dataclass(frozen=True, eq=False, kw_only=True)
class System:
    key: str
    display_name: str
    category: str
    tools: tuple[Tool, ...]
    # Reads the address and key from the operator's settings. None means "not configured".
    connect: Callable[[Mapping[str, str]], Endpoint | None]
    # The settings that `connect` reads, for messages.
    settings: tuple[str, ...]
    entities: tuple[Entity, ...] = ()
    people: Callable[[Upstream], Iterable[Person]] | None = None
    # Tries the address, the key and its rights without changing anything. It raises if they do
    # not work, and returns advice.
    check: Callable[[Upstream], Iterable[str]] | None = None
