import pytest
from django.core.exceptions import ImproperlyConfigured

from tests.tools.connectors.conftest import EXAMPLE, GONE, write_example
from tools.connectors.loading import load_files, load_folder

STATUS = "tools.list_devices.arguments.properties.status"


def mistakes(*paths):
    with pytest.raises(ImproperlyConfigured) as raised:
        load_files(paths)
    return [line.strip() for line in str(raised.value).splitlines()[1:]]


@pytest.mark.parametrize(
    ("key", "value", "told"),
    [
        ("tools.get_device.shape", GONE, "tools.get_device.shape: Say how"),
        ("tools.get_device.shpe", "x", "the nearest is `shape`"),
        ("tools.get_device.entity", "gadget", "There is no entity `gadget`"),
        ("tools.get_device.argument", "id", "`id` is not among the arguments"),
        ("tools.list_devices.shape", "ownerless", "would show it to anyone"),
        ("tools.list_models.shape", "listing", "nothing says who may see it"),
        ("tools.list_models.path", "https://example.com/models", "no host"),
        ("tools.list_models.path", "/../admin", "no host"),
        ("tools.list_models.effect", "write", "GET, which is retried"),
        ("tools.list_devices.method", "POST", "say `effect: read`"),
        ("tools.list_devices.query", {"status": "active"}, "sent twice"),
        ("tools.list_devices.arguments.properties.text", {"type": "string"}, "filters.text: Name"),
        ("tools.list_devices.arguments.properties.limit", {"type": "integer"}, "is taken"),
        (STATUS, {"type": "text"}, "not a usable JSON Schema"),
        (STATUS, {"$ref": "#/x"}, "do not follow `$ref`"),
        (STATUS, {"type": "string", "default": 1}, "does not meet the schema"),
        ("tools.repair_costs.sums", {"price": "total"}, "not among the fields of `repair`"),
        ("tools.repair_costs.of", "get_device", "tools.repair_costs.of: Name"),
        ("entities.device.owner", GONE, "entities.device.owner: Say which"),
        ("entities.device.owner", {"boss": "x"}, "entities.device.owner.boss: "),
        ("entities.device.get", GONE, "needs both `get` and `scan`"),
        ("entities.repair.parent.entity", "model", "`model` has no `owner`"),
        ("system", "gongdan", "system: The key `gongdan` is taken"),
        ("system", "admin", "system: The key `admin` is taken"),
        ("system", "user", "system: The key `user` is taken"),
        ("key.env", "SECRET_KEY", "key.env: It must start with ASSETS_"),
        ("key.env", "GONGDAN_API_KEY", "key.env: It must start with ASSETS_"),
    ],
)
def test_mistake_is_told_with_its_file_and_key(tmp_path, key, value, told):
    path = write_example(tmp_path / "assets.yaml", {key: value})
    assert any(line.startswith(f"{path}: ") and told in line for line in mistakes(path))


@pytest.mark.parametrize("system", ["super", "jina", "daytona"])
def test_no_name_opens_a_built_in_systems_key(tmp_path, system):
    variable = f"{system.upper().replace('SUPER', 'SUPER_OPS')}_API_KEY"
    path = write_example(tmp_path / "a.yaml", {"system": system, "key.env": variable})
    assert f"{variable} is kept for a built-in system" in str(mistakes(path))


def test_write_cannot_name_a_second_unchecked_record(tmp_path):
    changes = {
        "tools.retire_device.path": "/devices/{device_id}/repairs/{repair}",
        "tools.retire_device.arguments.properties.repair": {"type": "integer"},
    }
    assert "nobody has checked" in str(mistakes(write_example(tmp_path / "a.yaml", changes)))


def test_all_mistakes_of_all_files_come_at_once_without_a_pasted_key(tmp_path):
    changes = {
        "key.env": "pasted-key",
        "tools.get_device.seconds": "soon",
        "tools.list_models.shape": GONE,
    }
    (tmp_path / "b.yaml").write_text("tools: {}\nsystem: b\ntools: {}\n")
    found = mistakes(write_example(tmp_path / "a.yaml", changes), tmp_path / "b.yaml")
    assert [line.split(": ")[1] for line in found] == [*changes, "line 3"]
    assert "pasted-key" not in str(found)


def test_clash_of_published_names_is_refused(tmp_path):
    other = {"system": "assets_list", "url_env": "ASSETS_LIST_URL", "key": None}
    other["tools.models"] = {"description": "Models."}
    found = mistakes(EXAMPLE, write_example(tmp_path / "b.yaml", other))
    assert "would both be published as assets_list_models" in found[0]


@pytest.mark.parametrize(
    "content", [b"", b"- a", b"a: [", b"a: !!python/name:os.getcwd", b"\xff\x00\xd8", b"&a [*a]"]
)
def test_file_that_is_no_connector_is_refused_plainly(tmp_path, content):
    (tmp_path / "a.yaml").write_bytes(content)
    [told] = mistakes(tmp_path / "a.yaml")
    assert told.startswith(str(tmp_path / "a.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows_keeps_its_words(tmp_path, encoding):
    text = EXAMPLE.read_text().replace("[active, retired]", "[on, no, 2026-01-01, 停用]")
    (tmp_path / "a.YML").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    (tmp_path / "notes.txt").write_text("Not a connector.")
    [system] = load_folder(str(tmp_path))
    status = system.tools[0].input_schema["properties"]["status"]
    assert status["enum"] == ["on", "no", "2026-01-01", "停用"]


def test_tabs_are_named_as_the_cause(tmp_path):
    (tmp_path / "a.yaml").write_text("tools:\n\tone: {}")
    assert "spaces, not tabs" in mistakes(tmp_path / "a.yaml")[0]


def test_missing_folder_is_an_error(tmp_path):
    with pytest.raises(ImproperlyConfigured, match="CONNECTORS_DIR"):
        load_folder(str(tmp_path / "missing"))
