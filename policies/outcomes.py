"""The impact of a change, as values and in words."""

from dataclasses import dataclass, field

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from policies.sentences import TREATMENTS, listed


@dataclass(frozen=True, slots=True)
class Span:
    """A number of records for each person of a group: from the least to the most."""

    least: int
    most: int

    def __str__(self) -> str:
        return f"{self.least:,}" if self.least == self.most else f"{self.least:,}–{self.most:,}"


@dataclass(frozen=True, slots=True)
class RecordChange:
    entity: str
    # None if the records were not counted.
    gained: Span | None = None
    lost: Span | None = None


@dataclass(frozen=True, slots=True)
class FieldChange:
    rows: str
    field: str
    # A policy, or empty for a field that is shown.
    before: str
    after: str

    def __str__(self) -> str:
        before, after = (TREATMENTS.get(policy, policy) for policy in (self.before, self.after))
        parts = {"field": self.field, "rows": self.rows, "before": before, "after": after}
        return _("%(field)s of %(rows)s is %(after)s, where it was %(before)s") % parts


@dataclass(frozen=True, slots=True)
class Group:
    """People who are affected alike."""

    people: int
    usernames: list[str]
    roles_gained: list[str]
    roles_lost: list[str]
    tools_gained: list[str]
    tools_lost: list[str]
    tools_constrained: list[str]
    records: list[RecordChange]
    fields: list[FieldChange]

    @property
    def who(self) -> str:
        return listed(self.usernames, self.people)

    @property
    def gains(self) -> list[str]:
        spans = {change.entity: change.gained for change in self.records}
        fields = [str(change) for change in self.fields if not change.after]
        return _phrases(self.roles_gained, self.tools_gained, spans) + fields

    @property
    def losses(self) -> list[str]:
        spans = {change.entity: change.lost for change in self.records}
        fields = [str(change) for change in self.fields if not change.before]
        return _phrases(self.roles_lost, self.tools_lost, spans) + fields

    @property
    def others(self) -> list[str]:
        uncounted = (change.entity for change in self.records if change.gained is None)
        return [
            *(_("other constraints on %s") % key for key in self.tools_constrained),
            *(_("other records of %s, not counted") % entity for entity in uncounted),
            *(str(change) for change in self.fields if change.before and change.after),
        ]


def _phrases(roles: list[str], tools: list[str], spans: dict[str, Span | None]) -> list[str]:
    return [
        *(_("the role %s") % key for key in roles),
        *(_("the tool %s") % key for key in tools),
        *(
            ngettext("%(count)s record of %(entity)s", "%(count)s records of %(entity)s", span.most)
            % {"count": span, "entity": entity}
            for entity, span in spans.items()
            if span and span.most
        ),
    ]


@dataclass(frozen=True, slots=True)
class Impact:
    # How many rows the change writes, by operation: create, update and delete.
    rows: dict[str, int] = field(default_factory=dict)
    people: int = 0
    groups: list[Group] = field(default_factory=list)
    # What was left out or not counted.
    caveats: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        lines = []
        for group in self.groups:
            lines.append(f"{group.who}:")
            for sign, phrases in (("+", group.gains), ("-", group.losses), ("~", group.others)):
                lines += [f"  {sign} {phrase}" for phrase in phrases]
        return (lines or [_("Nobody gains or loses anything.")]) + self.caveats
