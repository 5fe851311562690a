import uuid

import pytest

EVERY_SCOPE = ("tools:call", "copilot:read", "copilot:execute")


class Copilot:
    """`/api/copilot/` in this process, by default with a token that has every scope."""

    def __init__(self, api):
        self.api = api

    def send(self, username, method, path, body=None, scopes=EVERY_SCOPE, headers=None):
        path = f"/api/copilot/{path}"
        return self.api.send(username, method, path, body, scopes=scopes, headers=headers)

    def create(self, username, body, key=None, **options):
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        return self.send(username, "POST", "runs", body, headers=headers, **options)

    def ask(self, username, request, **context):
        response = self.create(username, {"request": request, "context": context})
        assert response.status_code == 201, response.content
        return response.json()

    def plan(self, username, *actions):
        response = self.create(username, {"actions": list(actions)})
        assert response.status_code == 201, response.content
        return response.json()

    def execute(self, username, run, body=None, **options):
        body = {"confirmed": True} if body is None else body
        return self.send(username, "POST", f"runs/{run['id']}/execute", body, **options)

    def cancel(self, username, run, **options):
        return self.send(username, "POST", f"runs/{run['id']}/cancel", **options)

    def get(self, username, run, **options):
        return self.send(username, "GET", f"runs/{run['id']}", **options)

    def run(self, username, *actions):
        response = self.execute(username, self.plan(username, *actions))
        assert response.status_code == 200, response.content
        return response.json()


@pytest.fixture
def copilot(api):
    return Copilot(api)
