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
        (r"{\"client_secret\":\"abc123\"}", r"{\"client_secret\":***}"),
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
        ("Authorization: Token 0a1b2c3d next", "Authorization: Token *** next"),
        ("-H 'Cookie: lang=en; session=abc123' -v", "-H 'Cookie: ***' -v"),
        ('{"Cookie": "lang=en; session=abc123"}', '{"Cookie": ***}'),
        ('password := "hunter two"', "password := ***"),
        ("'api_key' => 'abc123',", "'api_key' => ***,"),
        ('os.environ["MODEL_API_KEY"] = "abc123"', 'os.environ["MODEL_API_KEY"] = ***'),
        ("**password**: abc123", "**password**: ***"),
        (r'{"password": "ab\"cd", "n": 1}', '{"password": ***, "n": 1}'),
        ("my password is hunter2 and it fails", "my password is *** and it fails"),
        ("账号 ann 密码 hunter2，登录失败", "账号 ann 密码 ***，登录失败"),
        ("秘钥为：abc123", "秘钥为：***"),
        ("tool --api-key abc123 --verbose", "tool --api-key *** --verbose"),
        ("<db:password>two words</db:password>", "<db:password>***</db:password>"),
        ("MODEL_KEY=0123456789abcdef0123456789abcdef", "MODEL_KEY=***"),
        ('add("api-key", "0123456789abcdef0123456789abcdef")', 'add("api-key", "***")'),
        ("Bearer\u00a0abc123 or Bearer%20abc123", "Bearer\u00a0*** or Bearer%20***"),
        (r'"first line\nsk-madeUp1234567890"', r'"first line\n***"'),
        ("mysql://ann:p@ss@db.example.com/x", "mysql://ann:***@db.example.com/x"),
        ("/f?X-Amz-Signature=0a1b2c", "/f?X-Amz-Signature=***"),
        ("hf_madeUpMadeUpMadeUp12 and gsk_madeUp1234", "*** and ***"),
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
        "请确认密钥是否正确，令牌为空时报错",
        "The password is wrong, and the Bearer header is missing",
        "from huggingface_hub import hf_hub_download",
        "model jina_embeddings_v3 on cust-service",
        'columns = ["key", "value"]; sort_key=name',
        "send <token> in the header",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert scrub(text) == text
