from pathlib import Path

import orjson
import pytest
import yaml

from examples.asset_register import AssetRegister
from policies.installation import register_tools
from tools.connectors.documents import read_yaml
from tools.standins import Company

EXAMPLES = Path(__file__).parents[3] / "examples"
EXAMPLE = EXAMPLES / "connectors" / "assets.yaml"
GONE = object()


def write_example(path, changes=None):
    """The example, with a new value at each dotted key."""
    data = orjson.loads(orjson.dumps(read_yaml(EXAMPLE), option=orjson.OPT_NON_STR_KEYS))
    data["tools"]["retire_device"]["rejects"] = {409: "This device is already retired."}
    for key, value in (changes or {}).items():
        *parents, name = key.split(".")
        holder = data
        for parent in parents:
            holder = holder[parent]
        if value is GONE:
            del holder[name]
        else:
            holder[name] = value
    path.write_text(yaml.safe_dump(data))
    return path


@pytest.fixture
def register():
    server = AssetRegister(Company())
    server.start()
    yield server
    server.stop()


@pytest.fixture
def connect(demo, register, configure, settings, tmp_path):
    """Installs the example as it ships, or with changes."""

    def install(changes=None):
        path = write_example(tmp_path / "assets.yaml", changes) if changes else EXAMPLE
        settings.CONNECTORS_DIR = str(path.parent)
        configure(ASSETS_API_URL=register.url, ASSETS_API_KEY=register.key)
        register_tools()

    return install
