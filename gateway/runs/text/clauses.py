"""Cuts a request into clauses. Quoted text is set aside first, so it is never read as an order."""

import re
import string
from dataclasses import dataclass

# Where quoted text stood. No request can hold a NUL.
PLACEHOLDER = "\0[0-9]+\0"
# Full-width forms. Brackets are not among them: they are part of many companies' names.
_PLAIN = {ord(c) + 0xFEE0: c for c in string.ascii_letters + string.digits + ",;!?-~"}
_PLAIN[ord("’")] = "'"
_QUOTED = re.compile(
    r"""
    (?:[:：]\s*)?```(?:[a-z]*\n)?(.+?)```
    | (?:[:：]\s*)?
      (?: "([^"]+)" | “([^“”]+)” | 「([^「」]+)」 | ‘([^‘’]+)’ | `([^`]+)`
        | (?<!\w)'([^']+)'(?!\w) )
      (?=\s*(?:$|[,;.，；。:：]|(?:and|then|to|on|in|since|from|about)\b|[\u4e00-\u9fff]))
    | (?:：|(?<!\d):(?!//)|:(?!\d|//))\s*(.+)
    """,
    re.DOTALL | re.VERBOSE | re.IGNORECASE,
)
_SEPARATOR = re.compile(
    r"((?:[,;。、!?\n]|\.(?!\S)|\b(?:and|then|also|after that)\b|然后|并且|并(?!发(?!送|消息))|接着"
    r"|同时|以及|再(?=[查看关把将回搜给在生创运])|[和与](?=\s*(?:tk-|我的|上上?个?月|本月))))",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"^(?:(?:please|kindly|hi|hello|(?:can|could|would) you|i(?: want|'d like| need) to)\b\s*"
    r"|(?:你好|请问|请|麻烦你?|帮我|帮忙|我想要?|我要)\s*)+"
    r"|\s*(?:\b(?:please|thanks|thank you)|谢谢|吧)$",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:not|never|nothing|dont|cannot|without|except|excluding|but|unless|if|when|until|or)\b"
    # "no-reply" and "NO-east-1" are names.
    r"|\bno\b(?!-[a-z])"
    r"|n't\b|[不勿没]|(?<![级区识类分特性个])别|无需|除了|除非|如果|但是|或者",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Clauses:
    # Pieces of the request at the even places, and what separates them at the odd ones.
    parts: list[str]
    quotes: list[str]

    @classmethod
    def of(cls, request: str) -> "Clauses":
        quotes: list[str] = []

        def set_aside(found: re.Match[str]) -> str:
            quotes.append(found[found.lastindex or 0])
            return f" \0{len(quotes) - 1}\0 "

        rest = _QUOTED.sub(set_aside, request).translate(_PLAIN)
        return cls(_SEPARATOR.split(rest), quotes)

    @property
    def hedge(self) -> str | None:
        """A word that negates a clause or sets a condition on it."""
        found = _HEDGE.search("".join(self.parts))
        return found[0] if found else None

    def joined(self, first: int, last: int) -> str:
        return _COURTESY.sub("", " ".join("".join(self.parts[first : last + 1]).split()))

    def unquoted(self, text: str) -> str:
        return re.sub(PLACEHOLDER, lambda found: self.quotes[int(found[0][1:-1])], text)
