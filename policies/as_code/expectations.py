"""Checks a policy file's expectations against the code that enforces."""

from collections.abc import Iterator, Sequence

from accounts.models import User
from policies.access import policy_of
from policies.as_code.document import Expectation
from policies.explain import why
from policies.fields import declared_paths
from policies.standing import is_granted
from tools.registry import registry
from tools.shapes import Create


class Undecidable(Exception):
    """The expectation names something unknown. It fails, or a typo would pass as "not allowed"."""


def broken(expectations: Sequence[Expectation]) -> Iterator[str]:
    for expected in expectations:
        parts = (expected.tool, expected.record and f"record {expected.record}", expected.field)
        verb = "may" if expected.allowed else "may not"
        claim = f"{expected.user} {verb} have {', '.join(filter(None, parts))}"
        try:
            refusal = _refusal(expected)
        except Undecidable as problem:
            yield f"{claim}: {problem}"
        else:
            if expected.allowed != (refusal is None):
                yield f"{claim}: {refusal or 'It is allowed.'}"


def _refusal(expected: Expectation) -> str | None:
    if not (user := User.objects.filter(username=expected.user).first()):
        raise Undecidable("There is no such user.")
    if not (tool := registry().tools.get(expected.tool)):
        raise Undecidable("There is no such tool.")
    if expected.record and (tool.shape.entity is None or isinstance(tool.shape, Create)):
        raise Undecidable("This tool is not about existing records.")
    if expected.field and tuple(expected.field.split(".")) not in declared_paths(
        tool.shape.returns
    ):
        raise Undecidable("The tool gives no such field.")
    policy = policy_of(user.pk)
    failed = {s.name: s.text for s in why(user.pk, tool.key, expected.record).steps if not s.passed}
    if "map" in failed:
        raise Undecidable("The record is not in the identity map.")
    if not is_granted(policy.decide_tool(tool.key)):
        return failed.get("who") or failed["tool"]
    if expected.record and "scope" in failed:
        return failed["scope"]
    if expected.field and (rule := policy.projection(tool).rule_for(expected.field)):
        return f"The field policy `{rule.policy} {rule.field_path}` restricts it."
    return None
