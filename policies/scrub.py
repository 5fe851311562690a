"""Finds credentials inside text. Every pattern runs in time linear in the text."""

import re
from collections.abc import Sequence

HIDDEN = "***"

_START = r"(?<![A-Za-z0-9_-])"
_KEY_PREFIXES = (
    *("sk-", "sk_live_", "sk_test_", "rk_live_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_"),
    *("glpat-", "xoxb-", "xoxp-", "hf_", "jina_", "dtn_", "gd_live_", "cck_", "egw_"),
)
_NAMES = (
    r"pass(?:word|wd|phrase)|pwd|secret|token|authorization|cookie|[?&](?:key|sig|signature)"
    r"|(?:api|access|secret|private|account|subscription)[-_ ]?key|密码|密钥|口令|令牌"
)
_VALUE = r"""(?:"[^"\n]{1,500}"|'[^'\n]{1,500}'|["']?[^\s"'，。；]+)"""

# Each pattern is tried only on text that holds one of its cues. Group 1 is kept.
_PATTERNS = [
    (cues, re.compile(pattern, re.ASCII))
    for cues, pattern in [
        (
            ("private key",),
            r"(?s)()-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)",
        ),
        (("bearer",), r"(?i)(\bbearer\s{1,20})(?!(?:tokens?|auth[a-z]*)\b)[\w.~+/=-]{4,}"),
        (
            ("pass", "pwd", "secret", "token", "authorization", "cookie", "key", "sig", "密", "令"),
            rf"""(?i)((?:{_NAMES})\\?["']?[ \t]{{0,20}}(?:[:=：]|是|为)\s{{0,20}}+"""
            rf"(?:(?:bearer|basic)\s{{1,20}})?+)\\?{_VALUE}",
        ),
        (("://",), r"(://[^\s:/@]{0,100}:)[^\s/@]{1,200}(?=@)"),
        (("-u ", "--user "), r"""((?:\s-u|--user) ["']?[^\s:]{0,100}:)[^\s"']+"""),
        (_KEY_PREFIXES, rf"{_START}()(?:{'|'.join(_KEY_PREFIXES)})[\w-]{{8,}}"),
        (
            ("akia", "asia", "aiza", "ltai"),
            rf"{_START}()(?:A[KS]IA[A-Z0-9]{{16}}|(?:AIza|LTAI)[\w-]{{12,}})",
        ),
        (("eyj",), rf"{_START}()eyJ[\w-]{{8,}}+\.[\w-]++\.[\w-]*"),
        (("cust-",), r"(?i)()CUST-[0-9A-Z]{4,}"),
    ]
]


def scrub(text: str) -> str:
    return scrub_all([text])[0]


def scrub_all(texts: Sequence[str]) -> list[str]:
    """Scrub many texts. Most hold no cue, and one look through all of them shows that."""
    results = list(texts)
    lowered = [text.lower() for text in texts]
    everything = "\n".join(lowered)
    for cues, pattern in _PATTERNS:
        suspects = {
            index
            for cue in cues
            if cue in everything
            for index, text in enumerate(lowered)
            if cue in text
        }
        for index in suspects:
            results[index] = pattern.sub(_hide, results[index])
    return results


def _hide(found: re.Match[str]) -> str:
    return found[1] + HIDDEN
