"""The forms of a text that are shown, searched for cues and compared."""

import re
from functools import lru_cache

ERASED = "█"

_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,500}\)")
# Matches `**`. Group 1 keeps it in code, a glob, a power or `**kwargs`.
_EMPHASIS = re.compile(r"(`[^`]{1,400}`|/\*\*|\*\*/|(?<=\w)\*\*(?=[0-9])|\*\*kw)|\*\*")
_QUOTE_MARKS = frozenset('`"“「«')
_QUOTED = re.compile(
    r'`[^`]{1,400}`|"[^"]{1,400}"|“[^“”]{1,400}”|「[^「」]{1,400}」|«[^«»]{1,400}»'
    r"|(?<!\S)'\w[^']{1,200}'(?!\w)"
)


def plain(text: str) -> str:
    """Without emphasis marks and link targets."""
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    return (_EMPHASIS.sub(lambda found: found[1] or "", text) if "**" in text else text).strip()


def masked(text: str) -> str:
    """The same length, with code spans and quotations blanked so that no cue is found in them."""
    if _QUOTE_MARKS.isdisjoint(text) and " '" not in text:
        return text
    return _QUOTED.sub(lambda quoted: "¤" * len(quoted[0]), text)


def normalized(text: str) -> str:
    """The text as cues are matched against it: plain, lower case, with code and quotes blanked."""
    return masked(plain(text)).lower().replace("’", "'").lstrip("*_¡¿( ")


@lru_cache(maxsize=1 << 12)
def wording_key(summary: str) -> str:
    """Equal for two wordings that differ only in case, spacing and punctuation."""
    return "".join(
        re.findall(r"[^\W_]+|[+#<>=]|(?<=\d)\W(?=\d)|(?<!\S)-(?=\d)", summary.casefold())
    )
