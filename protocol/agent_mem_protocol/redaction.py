"""Removing secrets from text before it is written anywhere. Every pattern runs in linear time."""

import re

REDACTED = "[redacted]"
_MOST_PASSES = 8

_PRIVATE_TAG = re.compile(r"<(/?)private>", re.IGNORECASE)
_KEY_BLOCK = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z0-9 ]{1,50}-----|\Z)",
    re.DOTALL,
)
# Each entry: lower-case text without which the pattern cannot match, and the pattern.
_TOKENS = [
    (("sk-",), r"sk-(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}"),
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_\w{10,}"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"(?:gh[pousr]|github_pat)_\w{16,}"),
    (("glpat-", "pypi-ag"), r"(?:glpat-|pypi-Ag)[\w.-]{16,}"),
    (("xox", "xapp-"), r"(?:xox[a-z]|xapp)-[\w-]{10,}"),
    (("akia", "asia"), r"A[KS]IA[A-Z0-9]{16,}"),
    (("aiza", "ya29.", "gocspx-"), r"(?:AIza|ya29\.|GOCSPX-)[\w-]{20,}"),
    (("npm_", "hf_", "gsk_", "xai-"), r"(?:npm_|hf_|gsk_|xai-)[A-Za-z0-9]{28,}"),
    (("dop_v1_", "shpat_"), r"(?:dop_v1|shpat)_[a-f0-9]{30,}"),
    (("sg.",), r"SG\.[\w-]{16,64}\.[\w-]{16,}"),
    (("eyj",), r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/[\w/]+"),
]
_VALUE = r"""(?P<secret>"(?:\\.|[^"\\\n]){1,4000}+"|'[^'\n]{1,4000}+'|[^\s`]\S*+)"""
_NAME = (
    r"pass(?:word|wd|phrase)|(?<=_)pass|(?<=_)pwd|secret(?:[_-]?key(?:_base)?)?|token|credentials?"
    r"|(?:api|access|private|auth|signing|encryption|account|master)[_ -]?key"
    r"|contraseña|パスワード|密码"
)
_NAME_HINTS = (
    "passw",
    "passphrase",
    "_pass",
    "pwd",
    "secret",
    "token",
    "credential",
    "key",
    "contraseña",
    "パスワード",
    "密码",
)
_ASSIGNMENT = re.compile(
    rf"""(?P<name>{_NAME})\\?["'`*]{{0,3}}[ \t]{{0,40}}"""
    rf"(?P<sign>:=|=>|=(?!=)|[:：]|(?<=\s)(?:is|es)\s|は|是)[ \t*]{{0,40}}`?{_VALUE}",
    re.IGNORECASE,
)
_IN_CONTEXT = [
    (("://",), r"://[^\s/:@]{0,200}+:(?P<secret>[^\s/]{1,400})@"),
    (("bearer",), r"(?i:bearer) +(?P<secret>(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{12,})"),
    (
        ("authorization",),
        r"(?i:authorization\W{1,4}(?:basic|bearer|token)) +(?P<secret>[\w.~+/=-]+)",
    ),
    (
        ("--pass", "--token", "--api-key", "--secret"),
        rf"--(?:password|token|api-key|secret) {_VALUE}",
    ),
    (("curl",), r"""(?<!\S)(?:-u|--user) ["']?[^\s:]{1,200}+:(?P<secret>[^\s"']+)"""),
    (("mysql", "sshpass"), rf"(?:mysql\w{{0,8}} [^\n]{{0,200}}?(?<= )-p|sshpass -p ?){_VALUE}"),
]
_PATTERNS = [
    *((hints, re.compile(rf"(?<![\w-])(?P<secret>{body})", re.ASCII)) for hints, body in _TOKENS),
    *((hints, re.compile(body)) for hints, body in _IN_CONTEXT),
]
_HINTS = (*_NAME_HINTS, *(hint for hints, _ in _PATTERNS for hint in hints))
# A variable, a call, a placeholder or a type: it names a secret without being one.
_REFERENCE = re.compile(
    r"""["']?(?:\$[{(]|\$[A-Z_]+\W*$|<[\w -]+>|\{|\[redacted|[A-Za-z_][\w.]*+[(\[](?:["'a-z_)]|$)"""
    r"""|(?:process\.env|os\.environ|self|this|settings|config)\.|"""
    r"""(?:None|null|nil|[Tt]rue|[Ff]alse|str|[Ss]tring)\W*$|["']\W*$)"""
)
_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*\W*|\W+")


def redact(text: str) -> str:
    """Hiding one secret can bring the next into a pattern's reach, so look again."""
    for _ in range(_MOST_PASSES):
        before, text = text, _redact_once(text)
        if text == before:
            break
    return text


def _redact_once(text: str) -> str:
    lowered = text.lower()
    if "<private>" in lowered:
        text = _without_private(text)
    if "-----begin" in lowered:
        text = _KEY_BLOCK.sub(REDACTED, text)
    found = {hint for hint in _HINTS if hint in lowered}
    for hints, pattern in _PATTERNS if found else ():
        if not found.isdisjoint(hints):
            text = pattern.sub(_hide, text)
    if not found.isdisjoint(_NAME_HINTS):
        text = _without_assignments(text)
    return text


def _without_private(text: str) -> str:
    """An unclosed span runs to the end."""
    kept, depth, start = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            if depth == 0:
                kept += [text[start : tag.start()], REDACTED]
            depth += 1
        elif depth:
            depth -= 1
            start = tag.end()
    return "".join(kept) + ("" if depth else text[start:])


def _hide(match: re.Match[str]) -> str:
    text = match.string
    return (
        text[match.start() : match.start("secret")]
        + REDACTED
        + text[match.end("secret") : match.end()]
    )


def _without_assignments(text: str) -> str:
    return _ASSIGNMENT.sub(lambda match: _hide(match) if _is_secret(match) else match[0], text)


def _is_secret(match: re.Match[str]) -> bool:
    """Tells `token: 9f8e7d` from "Rotate the token: it expired"."""
    value, sign, name = match["secret"], match["sign"], match["name"].lower()
    if _ASSIGNMENT.search(value):
        return True  # The value runs into another assignment, which would be passed over.
    if _REFERENCE.match(value):
        return False
    if "=" in sign or value[0] in "\"'":
        return True
    if sign not in (":", "："):
        return bool(re.match(r"(?=[!-~]{6})[!-~]*?\d", value))
    if not _WORD.fullmatch(value):
        return value[0].isascii()
    before = match.string[max(0, match.start() - 1) : match.start()]
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\n", "\r")
    in_identifier = before == "_" or "_" in name or match["name"].isupper()
    return value.isascii() and (in_identifier or (ends_line and value[-1].isalpha()))
