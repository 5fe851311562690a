"""Reads YAML as plain data, and refuses a repeated key instead of keeping the last."""

import re
from pathlib import Path
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"


class Unreadable(Exception):
    """The message says where and why."""


class _Loader(yaml.SafeLoader):
    # As in YAML 1.2, `no`, `on` and `2026-01-01` are text.
    yaml_implicit_resolvers = {
        first: [pair for pair in pairs if pair[0] not in (f"{_TAG}bool", f"{_TAG}timestamp")]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: str | None) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen: set[str] = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key `{key.value}` is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


_Loader.add_implicit_resolver(f"{_TAG}bool", re.compile("(?i)(true|false)$"), list("tTfF"))


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise Unreadable(f"It cannot be read: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise Unreadable(f"line {line}: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise Unreadable("It is not text in UTF-8. Save it in that encoding.") from None
    except (ValueError, RecursionError):
        raise Unreadable("It holds a value that is malformed or nested too deeply.") from None
