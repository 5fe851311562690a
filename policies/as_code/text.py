"""Reads and writes a policy file's YAML."""

import re
from collections.abc import Sequence
from typing import Any

import yaml
from pydantic import ValidationError

from config.errors import InvalidParams, TooLarge
from policies.as_code.document import Document

MAX_BYTES = 20 * 1024 * 1024
MAX_DEPTH = 40
PROBLEMS_TOLD = 20

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.CSafeLoader):
    """YAML 1.1 reads the region NO as false and the id 010 as 8. Here both stay text."""

    yaml_implicit_resolvers: dict[Any, list[Any]] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                problem = f"{key.value} is stated twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            # A value that was forgotten or cut off must not read as "no limit" or "no end".
            if value.tag == _TAG + "null" and not value.value:
                problem = f"{key.value} has no value. Give it one, or take it out"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _name, _pattern in {
    "null": r"~|null|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]{0,17}",
    "float": r"-?[0-9]+\.[0-9]+(?:e[-+][0-9]+)?",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)


def read_document(content: bytes) -> Document:
    if len(content) > MAX_BYTES:
        raise TooLarge(f"The file is larger than {MAX_BYTES // 2**20} MB.")
    try:
        _check_shape(content)
        data = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        told = ", ".join(filter(None, (error.context, error.problem)))
        raise InvalidParams(f"Line {line}: {told}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InvalidParams(f"This is not YAML in UTF-8: {error}") from None
    if not isinstance(data, dict) or not data:
        raise InvalidParams(
            f"The file has none of the sections {', '.join(Document.model_fields)}."
        )
    try:
        return Document.model_validate(data)
    except ValidationError as error:
        root = yaml.compose(content, _Loader)
        problems = (
            f"Line {_line(root, problem['loc'])}: {'.'.join(map(str, problem['loc']))}: "
            + re.sub(r" or instance of \w+", "", problem["msg"])
            for problem in error.errors()[:PROBLEMS_TOLD]
        )
        raise InvalidParams("\n".join(problems)) from None


def _check_shape(content: bytes) -> None:
    """Aliases let a short file expand without bound, and deep nesting would end the process."""
    depth = 0
    event: Any
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent) or depth > MAX_DEPTH:
            problem = "aliases are not read" if depth <= MAX_DEPTH else "this is nested too deeply"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _line(node: Any, path: Sequence[int | str]) -> int:
    line = node.start_mark.line
    for step in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == str(step):
                    node, line = value, key.start_mark.line
    return int(line) + 1


def write_document(document: Document) -> str:
    data = document.model_dump(mode="json", exclude_defaults=True)
    return "\n".join(
        yaml.dump({name: section}, None, yaml.CSafeDumper, allow_unicode=True, sort_keys=False)
        for name, section in data.items()
    )
