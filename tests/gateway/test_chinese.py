import re
import shutil

import polib
import pytest
from django.utils import translation

from accounts.models import Role
from scripts import messages

PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sd]|</?\w+>")


@pytest.fixture(scope="module")
def catalogue():
    return polib.pofile(messages.CATALOGUE)


def translations(entries):
    return {entry.msgid_with_context: entry.msgstr or entry.msgstr_plural[0] for entry in entries}


def lacking(catalogue, wanted):
    translated = translations(catalogue.translated_entries())
    return [entry.msgid for entry in wanted if entry.msgid_with_context not in translated]


@pytest.mark.skipif(not shutil.which("xgettext"), reason="needs GNU gettext")
def test_every_marked_text_is_translated(catalogue):
    marked = messages.marked()
    assert "Connect a chat" in {entry.msgid for entry in marked}
    assert lacking(catalogue, marked) == [], "run `make messages`"


def test_what_the_built_in_tools_and_roles_say_is_translated(catalogue):
    assert lacking(catalogue, messages.declared()) == [], "run `make messages`"


def test_a_translation_keeps_its_placeholders_and_markup(catalogue):
    for entry in catalogue.translated_entries():
        text = entry.msgstr or entry.msgstr_plural[0]
        wanted = PLACEHOLDER.findall(entry.msgid_plural or entry.msgid)
        assert sorted(PLACEHOLDER.findall(text)) == sorted(wanted), entry.msgid


def test_the_compiled_catalogue_is_up_to_date(catalogue):
    compiled = polib.mofile(str(messages.CATALOGUE.with_suffix(".mo")))
    assert translations(compiled) == translations(catalogue.translated_entries())


def test_only_a_built_in_roles_own_name_is_translated():
    with translation.override("zh-hans"):
        assert Role("internal_sales", "Sales").label == "销售"
        assert Role("internal_sales", "Tickets").label == "Tickets"
        assert Role("resellers", "Sales").label == "Sales"
