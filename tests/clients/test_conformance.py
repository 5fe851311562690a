"""The MCP project's conformance suite, against a real server."""

import re
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.gateway.mcp.wire import LEGACY, MODERN
from tests.live import free_port
from tools.standins import Reply, StandIn

IN_BOTH_ERAS = [
    "tools-list",
    "tools-call-simple-text",
    "tools-call-error",
    "dns-rebinding-protection",
]
SCENARIOS = {
    LEGACY: ["server-initialize", "ping", *IN_BOTH_ERAS],
    MODERN: ["server-stateless", "http-header-validation", "caching", *IN_BOTH_ERAS],
}
# Real tools play the suite's fixtures. The second fails for want of its argument.
FIXTURE_TOOLS = {
    "test_simple_text": "gongdan_get_own_tickets",
    "test_error_handling": "gongdan_get_ticket",
}


class SigningProxy(StandIn):
    """Adds the token that the suite cannot send, and gives its fixture tools their real names."""

    def __init__(self, company, port, token):
        self.port, self.token = port, token
        super().__init__(company)

    def routes(self):
        return {f"{method} /mcp": self.forward for method in ("GET", "POST", "DELETE")}

    def forward(self, request):
        body = renamed(request.body.decode()).encode()
        del request.headers["Content-Length"]
        headers = {name: renamed(value) for name, value in request.headers.items()}
        headers["Authorization"] = f"Bearer {self.token}"
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as gateway:
            gateway.request(request.method, "/mcp", body, headers)
            answer = gateway.getresponse()
            return Reply(
                answer.status, answer.read(), {"Content-Type": answer.headers["Content-Type"]}
            )


def renamed(text):
    return re.sub("|".join(FIXTURE_TOOLS), lambda found: FIXTURE_TOOLS[found[0]], text)


@pytest.fixture(scope="module")
def proxy(node, seeded):
    proxy = SigningProxy(seeded.standins.company, free_port(), seeded.tokens["cust1"])
    proxy.start()
    server = seeded.installation.start("serve", "--no-jobs", port=proxy.port, PUBLIC_URL=proxy.url)
    yield proxy
    server.stop()
    proxy.stop()


@pytest.mark.parametrize(
    ("version", "scenario"),
    [(version, name) for version in SCENARIOS for name in SCENARIOS[version]],
)
def test_conformance_scenario_passes(node, proxy, version, scenario):
    printed = node(
        "node_modules/.bin/conformance",
        "server",
        f"--url={proxy.url}/mcp",
        f"--spec-version={version}",
        f"--scenario={scenario}",
        "--expected-failures=conformance_baseline.yml",
    )
    assert re.search(r"Passed: [1-9]", printed)
