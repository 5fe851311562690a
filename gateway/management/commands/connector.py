from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from django.conf import settings
from django.core.management import BaseCommand, CommandError

from tools.connectors.documents import Unreadable, read_yaml
from tools.connectors.drafts import draft, snake_case
from tools.connectors.loading import load_files, load_folder

MAX_SYSTEM_LENGTH = 20


class Command(BaseCommand):
    help = "Draft or check the YAML file that declares a system."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        drafting = actions.add_parser("from-openapi", help="Print a draft of a connector file.")
        drafting.add_argument("spec", type=Path, help="An OpenAPI 3 file, in JSON or YAML.")
        drafting.add_argument("--system", default="", help="By default, from the document's title.")
        checking = actions.add_parser("check", help="List the mistakes in connector files.")
        checking.add_argument("files", nargs="*", type=Path, help="By default, CONNECTORS_DIR.")

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "from-openapi":
            self.stdout.write(_draft(options["spec"], options["system"]))
            return
        files = options["files"]
        if not files and not settings.CONNECTORS_DIR:
            raise CommandError("Name a file, or set CONNECTORS_DIR.")
        if not (systems := load_files(files) if files else load_folder(settings.CONNECTORS_DIR)):
            raise CommandError(f"There is no .yaml file in {settings.CONNECTORS_DIR}.")
        for system in systems:
            self.stdout.write(f"{system.key} is in order. It reads {', '.join(system.settings)}.")
            for tool in system.tools:
                self.stdout.write(f"  {tool.key}: {type(tool.shape).__name__}, {tool.effect}")


def _draft(path: Path, system: str) -> str:
    try:
        root = _read(path)
        if not isinstance(root, dict) or not str(root.get("openapi")).startswith("3"):
            raise CommandError(f"{path} is not OpenAPI 3. Convert a Swagger 2 document first.")
        if not root.get("paths"):
            raise CommandError(f"{path} has no `paths`.")
        if system != snake_case(system) or len(system) > MAX_SYSTEM_LENGTH:
            raise CommandError("--system must be a short name in lower case, such as `assets`.")
        first_word = snake_case(str(root.get("info", {}).get("title", ""))).partition("_")[0]
        return draft(root, system or first_word[:MAX_SYSTEM_LENGTH] or "system")
    except Unreadable as error:
        raise CommandError(f"{path}: {error}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise CommandError(f"{path} does not follow OpenAPI 3: {error}.") from None


def _read(path: Path) -> Any:
    # The YAML parser refuses the tabs that JSON may be indented with.
    with suppress(OSError, orjson.JSONDecodeError):
        return orjson.loads(path.read_bytes())
    return read_yaml(path)
