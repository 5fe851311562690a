"""Calls the REST API in the test's own process, as a named user."""

import json

from django.test import Client

from accounts.models import User
from accounts.tokens import issue_token
from audit.models import AuditLog


def user(username):
    return User.objects.get(username=username)


def audit_row(response):
    """The last audit row of a response's request."""
    return AuditLog.objects.filter(request_id=response["X-Request-ID"]).latest("id")


def refusal(response):
    return response.status_code, response.json().get("error", {}).get("code")


class Api:
    def __init__(self):
        self.client = Client()
        self._tokens = {}

    def token(self, username, *scopes):
        if (username, scopes) not in self._tokens:
            self._tokens[username, scopes] = issue_token(user(username), scopes=scopes)
        return self._tokens[username, scopes]

    def send(self, username, method, path, body=None, *, scopes=(), headers=None):
        """`body` is a JSON value, or bytes to send as they are."""
        data = body if isinstance(body, bytes) else "" if body is None else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.token(username, *scopes)}", **(headers or {})}
        return self.client.generic(method, path, data, "application/json", headers=headers)

    def admin(self, username, method, path, body=None):
        return self.send(username, method, f"/api/admin/{path}", body, scopes=["admin"])

    def call(self, username, tool, /, **params):
        return self.send(username, "POST", "/api/tools/call", {"tool": tool, "params": params})

    def answer(self, username, tool, /, **params):
        response = self.call(username, tool, **params)
        assert response.status_code == 200, response.content
        return response.json()

    def data(self, username, tool, /, **params):
        return self.answer(username, tool, **params)["data"]

    def walk(self, username, tool, /, **params):
        """Every row of a list, by following its cursors."""
        rows, cursor = [], None
        for _ in range(1000):
            answer = self.answer(username, tool, **params, cursor=cursor)
            rows += answer["data"]
            if not (cursor := answer["meta"]["next_cursor"]):
                return rows
        raise AssertionError("the list never ended")
