import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.live import Installation
from tools.standins import StandIns

HERE = Path(__file__).parent
SCOPES = ("tools:call", "copilot:read", "copilot:execute")


@pytest.fixture(scope="session")
def seeded(tmp_path_factory):
    """An installation with the demo's users, a token for each, and stand-ins of its own."""
    with StandIns() as standins, Installation(tmp_path_factory.mktemp("live") / "data") as made:
        made.env |= standins.settings
        tokens = made.seed("cust1", "sales1", "ops1", scopes=SCOPES)
        yield SimpleNamespace(installation=made, standins=standins, tokens=tokens)


@pytest.fixture(scope="session")
def served(seeded):
    return seeded.installation.start("serve", "--no-jobs")


@pytest.fixture
def live(seeded, served):
    """A real server: its `url`, its users' `tokens`, and its `standins`, with fresh data."""
    seeded.standins.reset()
    return SimpleNamespace(url=served.url, tokens=seeded.tokens, standins=seeded.standins)


@pytest.fixture(scope="session")
def node():
    """Runs a Node program and returns what it prints."""

    def run(program, *arguments, folder=HERE):
        done = subprocess.run(
            [program, *arguments], cwd=folder, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    if not shutil.which("node") or not (HERE / "node_modules").is_dir():
        pytest.skip("needs Node 22 and its packages: run `make conformance`")
    if int(run("node", "--print", "parseInt(process.versions.node)")) < 22:
        pytest.skip("needs Node 22 or later")
    return run
