import pytest

from policies.scrub import scrub


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ('-H "Authorization: Bearer abc.DEF-123"', '-H "Authorization: Bearer ***"'),
        ("authorization: Basic dXNlcjpwYXNz next", "authorization: Basic *** next"),
        ("sent bearer 0123456789abcdef twice", "sent bearer *** twice"),
        ("user=ann password=p@ss&w0rd, then", "user=ann password=*** then"),
        ('{"api_key": "two words", "n": 1}', '{"api_key": ***, "n": 1}'),
        (r"{\"client_secret\":\"abc123\"}", r'{\"client_secret\":***}'),
        ("X-Api-Key: abc123", "X-Api-Key: ***"),
        ("密码：abc123，请重置", "密码：***，请重置"),
        ("密钥是sk-madeUp1234567890。", "密钥是***。"),
        ("用sk-proj-madeUp_1234567890调用", "用***调用"),
        ("AKIAMADEUPMADEUP1234 and ghp_madeUpmadeUp123", "*** and ***"),
        ("eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln end", "*** end"),
        ("postgres://ann:hunter2@db.example.com/x", "postgres://ann:***@db.example.com/x"),
        ("curl -u ann:hunter2 example.com", "curl -u ann:*** example.com"),
        ("https://example.com/f?sig=abc123", "https://example.com/f?sig=***"),
        ("a\n-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----\nb", "a\n***\nb"),
        ("cut off -----BEGIN PRIVATE KEY-----\nabc", "cut off ***"),
        ("客户cust-0A1B2C3D和CUST-0001", "客户***和***"),
    ],
)
def test_credentials_go_and_the_text_stays(text, scrubbed):
    assert scrub(text) == scrubbed


@pytest.mark.parametrize(
    "text",
    [
        '{"max_tokens": 100}',
        "I forgot my password and the bearer token expired",
        "task-runner-queue-length is high",
        "See https://example.com:8443/a@b",
        "我的密码忘了",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert scrub(text) == text
