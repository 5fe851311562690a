"""What a tool may be called."""

import re
from collections.abc import Iterable

TOOL_KEY = re.compile(r"[a-z][a-z0-9_]*\.[a-z][a-z0-9_]*")
MAX_NAME_LENGTH = 40
# The identity map writes a person as `<system>:<id>`, beside `user:<id>` and `department:<name>`.
RESERVED_KEYS = ("admin", "user", "department")


def naming_problem(system: str, key: str, taken: Iterable[str]) -> str | None:
    name = key.replace(".", "_")
    if not TOOL_KEY.fullmatch(key) or key.partition(".")[0] != system:
        return f"{key!r} must be `{system}.` and a plain name."
    if len(name) > MAX_NAME_LENGTH or "____" in name or "_mcp_" in name:
        return (
            f"Chat clients would mangle {name!r}: keep it within {MAX_NAME_LENGTH} characters, "
            "without `____` or `_mcp_`."
        )
    if other := next((other for other in taken if other.replace(".", "_") == name), None):
        return f"{other} and {key} would both be published as {name}. Rename one."
    return None
