"""Uses the console in the test's own process, sending forms as a browser would."""

from html.parser import HTMLParser

from django.contrib import admin
from django.test import Client
from django.urls import reverse

from policies.triggers import WATCHED
from tests.api import user

EDITABLE = [model for model in admin.site._registry if model in WATCHED]


def url(model, view="changelist", *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def everything():
    """Every row that bears on access."""
    tables = {model: model.objects.order_by("pk").values() for model in WATCHED}
    return {model: [row | {"last_login": None} for row in rows] for model, rows in tables.items()}


class FormValues(HTMLParser):
    """What the forms of a page would send if nothing in them were touched."""

    def __init__(self, response):
        super().__init__()
        self.values, self._select, self._textarea = {}, None, None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = None if "disabled" in given else given.get("name")
        if tag == "select":
            self._select = name
        elif tag == "textarea":
            self._textarea = name
        elif tag == "option" and "selected" in given:
            self._add(self._select, given["value"])
        elif tag == "input" and given.get("type") in ("checkbox", "radio"):
            self._add(name if "checked" in given else None, given.get("value", "on"))
        elif tag == "input" and given.get("type") != "submit":
            self._add(name, given.get("value", ""))

    def handle_data(self, data):
        self._add(self._textarea, data.strip())
        self._textarea = None

    def _add(self, name, value):
        if name:
            self.values.setdefault(name, []).append(value)


class Visitor(Client):
    def __init__(self, username):
        super().__init__()
        self.force_login(user(username), "django.contrib.auth.backends.ModelBackend")

    def read(self, path, **query):
        response = self.get(path, query, follow=True)
        assert response.status_code == 200
        return response.text

    def resend(self, response, /, **changes):
        """Send the form of a page that has been shown. None unticks a box."""
        values = FormValues(response).values | changes
        sent = {name: value for name, value in values.items() if value is not None}
        return self.post(response.wsgi_request.get_full_path(), sent, follow=True)

    def submit(self, path, /, **changes):
        return self.resend(self.get(path), **changes)

    def edit(self, row, /, **changes):
        return self.submit(url(type(row), "change", row.pk), **changes)

    def act(self, action, rows, /, **answers):
        """Run a bulk action, and answer its page if it shows one."""
        chosen = {"action": action, "index": 0, "_selected_action": [row.pk for row in rows]}
        response = self.post(url(type(rows[0])), chosen, follow=True)
        return response if response.redirect_chain else self.resend(response, **answers)
