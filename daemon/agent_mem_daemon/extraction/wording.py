"""Turning source text into a summary."""

import re

ERASED = "█"

_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,500}\)")
_EMPHASIS = re.compile(r"\*\*|~~")
_QUOTED = re.compile(
    r'`[^`]{1,400}`|"[^"]{1,400}"|“[^“”]{1,400}”|「[^「」]{1,400}」|«[^«»]{1,400}»'
    r"|(?<!\S)'\w[^']{1,200}'(?!\w)"
)


def plain(text: str) -> str:
    """Without emphasis marks and link targets."""
    return _EMPHASIS.sub("", _LINK.sub(r"\1", text)).strip()


def masked(text: str) -> str:
    """The same length, with code spans and quotations blanked so that no cue is found in them."""
    return _QUOTED.sub(lambda quoted: "¤" * len(quoted[0]), text)


def identity(summary: str) -> str:
    """Equal for two wordings that differ only in case, spacing and punctuation."""
    return "".join(re.findall(r"[^\W_]+|[+#]|(?<=\d)\W(?=\d)", summary.casefold()))
