"""Brings the Chinese catalogue up to date: `python -m scripts.messages`. It needs GNU gettext.

Run it, translate the entries that it lists, and run it again.
"""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import django
import polib
from django.core.management import call_command
from django.test import override_settings

from config import errors

ROOT = Path(__file__).parent.parent
CATALOGUE = ROOT / "gateway" / "locale" / "zh_Hans" / "LC_MESSAGES" / "django.po"
PACKAGES = ("accounts", "audit", "config", "gateway", "policies", "tools")
# Where the errors are raised that a page may show as well as a model.
RAISERS = (
    "config/errors.py",
    "gateway/downloads.py",
    "gateway/lists/*.py",
    "gateway/runs/results.py",
    "gateway/runs/steps.py",
    "gateway/runs/store.py",
    "gateway/shapes.py",
    "gateway/targets.py",
    "tools/adapters/*.py",
)
# Coded values that results hold and no argument offers.
CODES = (
    *("CANCELLED", "formal", "potential"),
    *("EXCLUSIVE", "PRIORITY", "KEY", "NORMAL", "CUSTOMER", "ENGINEER", "OPERATOR"),
)
# Django's own Chinese for these is stilted. Ours comes first.
REWORDED = (
    *("Add %s", "Add %(name)s", "Add another %(verbose_name)s", "Change %s"),
    *("Action:", "Error:", " By %(filter_title)s "),
)


def marked() -> list[polib.POEntry]:
    """What the source and the templates mark for translation."""
    with TemporaryDirectory() as scratch, chdir(scratch):
        Path("locale").mkdir()
        for package in PACKAGES:
            Path(package).symlink_to(ROOT / package)
        with override_settings(LOCALE_PATHS=[]):
            options = {"symlinks": True, "ignore_patterns": ["gateway/locale"], "verbosity": 0}
            call_command("makemessages", locale=["zh_Hans"], no_location=True, **options)
        return list(polib.pofile("locale/zh_Hans/LC_MESSAGES/django.po"))


def declared() -> list[polib.POEntry]:
    """What is written in English for models, and translated when a page shows it."""
    plain = [*_of_roles_and_errors(), *REWORDED]
    texts = dict.fromkeys([*_of_systems(), *((None, text) for text in plain)])
    return [polib.POEntry(msgctxt=context, msgid=text) for context, text in texts if text]


def _of_systems() -> Iterator[tuple[str | None, str]]:
    from audit.search import ACTIONS
    from gateway.workspace.wording import FIELD, VALUE, english_label
    from policies.fields import declared_paths
    from tools.adapters import BUILT_IN
    from tools.adapters.cloudcost import WHOLE_COMPANY

    yield from ((VALUE, value) for value in (*ACTIONS, *CODES, WHOLE_COMPANY))
    for system in BUILT_IN:
        yield None, system.display_name
        for tool in system.tools:
            yield from ((None, tool.display_name), (None, tool.description))
            for name, argument in tool.input_schema["properties"].items():
                yield from ((FIELD, english_label(name)), (None, argument.get("description", "")))
                yield from ((VALUE, value) for value in argument.get("enum", ()))
            for path in declared_paths(tool.shape.returns):
                # An object's fields are shown by their path, and a list's by their own name.
                yield from ((FIELD, english_label(name)) for name in (".".join(path), path[-1]))


def _of_roles_and_errors() -> Iterator[str]:
    from accounts.roles import BUILT_IN_ROLES
    from gateway.downloads import NO_FILE
    from tools.adapters.gongdan import WRONG_MOVE

    yield from (NO_FILE, WRONG_MOVE)
    for texts in BUILT_IN_ROLES.values():
        yield from texts
    for path in (path for pattern in RAISERS for path in sorted(ROOT.glob(pattern))):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(ast.Name(kind), [ast.Constant(str(text)), *_]) if kind in vars(
                    errors
                ):
                    yield text
                case ast.Assign([ast.Name("message" | "refusal")], ast.Constant(str(text))):
                    yield text


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    django.setup()
    catalogue = polib.pofile(CATALOGUE, wrapwidth=0)
    known = {entry.msgid_with_context: entry for entry in catalogue}
    wanted = {entry.msgid_with_context: entry for entry in [*declared(), *marked()]}
    catalogue.clear()
    for key, entry in sorted(wanted.items()):
        entry.msgstr_plural = {0: ""} if entry.msgid_plural else {}
        if (old := known.get(key)) and old.msgid_plural == entry.msgid_plural:
            entry.msgstr, entry.msgstr_plural = old.msgstr, old.msgstr_plural
        catalogue.append(entry)
    catalogue.save()
    catalogue.save_as_mofile(str(CATALOGUE.with_suffix(".mo")))
    if missing := catalogue.untranslated_entries():
        sys.exit("\n".join([f"Translate these in {CATALOGUE}:", *(e.msgid for e in missing)]))


if __name__ == "__main__":
    main()
