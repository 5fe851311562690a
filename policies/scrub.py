"""Finds credentials inside text. Every pattern runs in time linear in the text."""

import re
from collections.abc import Sequence

HIDDEN = "***"

# The start of a word, which in pasted JSON or an address may follow an escape.
_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_KEY_PREFIXES = (
    *("sk-", "sk_live_", "sk_test_", "rk_live_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_"),
    *("glpat-", "xoxb-", "xoxp-", "gsk_", "ya29.", "dtn_", "gd_live_", "cck_", "egw_"),
)
# These also begin ordinary names, such as hf_hub_download.
_WORDY_PREFIXES = ("hf_", "jina_", "xai-")
_CHINESE_NAMES = "密码|密钥|秘钥|口令|令牌"
_NAMES = (
    r"pass(?:word|wd|phrase)|pwd|secret|token|authorization|signature|[?&](?:key|sig)"
    rf"|(?:api|app|access|secret|private|account|subscription)[-_ ]?key|{_CHINESE_NAMES}"
)
_NAME_CUES = ("pass", "pwd", "secret", "token", "authorization", "key", "sig", "密", "钥", "令")
_SPACE = "[ \t\u00a0\u3000]"
_ASSIGNED = rf"""\\?["']?[\]*`]{{0,2}}{_SPACE}{{0,20}}+[:=：][=>]?+\s{{0,20}}+"""
_SCHEMES = "bearer|basic|token|apikey|api-key|key|digest|negotiate|ntlm"
_VALUE = (
    r"""(?:\\"[^"\n]{1,500}"|"(?:[^"\\\n]|\\.){1,500}+"|'[^'\n]{1,500}'"""
    r"""|\\?["']?[^\s"'，。；]+)"""
)
# Where only a sentence says that a credential follows, it must look like one.
_LIKELY = r"""["']?(?=[!-/:-~]{0,40}[0-9])[!#-&(-~]{6,}["']?"""

# Each pattern is tried only on text that holds one of its cues. Group 1 is kept.
_PATTERNS = [
    (cues, re.compile(pattern, re.ASCII))
    for cues, pattern in [
        (
            ("private key",),
            r"(?s)()-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)",
        ),
        (
            ("bearer",),
            rf"(?i)(\bbearer(?:\s|{_SPACE}|%20){{1,20}}+)"
            r"(?!(?:tokens?|auth[a-z]*|header|scheme|prefix)\b)[\w.~+/=-]{4,}",
        ),
        (("cookie",), rf"""(?i)(cookie{_ASSIGNED})(?:[^\s;"']++(?:; ?[^\s;"']++)*+|{_VALUE})"""),
        (
            _NAME_CUES,
            rf"(?i)((?:{_NAMES})(?:"
            rf"{_ASSIGNED}(?:(?:{_SCHEMES}){_SPACE}{{1,20}})?+"
            rf"|{_SPACE}{{0,20}}+[是为]：?{_SPACE}{{0,20}}+(?=[!-~“‘「])"
            rf"|(?: is |(?<=[码钥令牌]){_SPACE}?)(?={_LIKELY})"
            rf")){_VALUE}",
        ),
        (("--",), rf"(?i)(--(?=[a-z])[a-z-]{{0,20}}(?:{_NAMES}) +)(?!-){_VALUE}"),
        (("</",), rf"(?i)(<[\w:-]{{0,30}}(?:{_NAMES})>)[^<]{{1,500}}+(?=</)"),
        (
            ("key", "token"),
            rf"""(?i)((?:key|token)(?:{_ASSIGNED}|["'], ?)["']?)"""
            r"(?=[a-z+/_-]{0,40}[0-9])[\w+/=-]{24,}",
        ),
        (("://",), r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)"),
        (("-u ", "--user "), r"""((?:\s-u|--user) ["']?[^\s:]{0,100}:)[^\s"']+"""),
        (_KEY_PREFIXES, rf"{_START}()(?:{'|'.join(map(re.escape, _KEY_PREFIXES))})[\w-]{{8,}}"),
        (_WORDY_PREFIXES, rf"{_START}()(?:{'|'.join(_WORDY_PREFIXES)})[A-Za-z0-9]{{16}}[\w-]*"),
        (
            ("aki", "asia", "aiza", "ltai"),
            rf"{_START}()(?:A[KS]IA[A-Z0-9]{{16}}|(?:AIza|LTAI|AKID)[\w-]{{12,}})",
        ),
        (("eyj",), rf"{_START}()eyJ[\w-]{{8,}}+\.[\w-]++\.[\w-]*"),
        (("cust-",), r"()(?:CUST-|(?i:cust-(?=[a-z]{0,7}[0-9]|[a-f]{8})))[0-9A-Za-z]{4,}"),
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
