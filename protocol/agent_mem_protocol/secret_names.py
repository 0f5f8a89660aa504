"""Finding secrets by the name before them, as in `api_key = …` or `the password is …`."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from agent_mem_protocol.secret_values import is_generated, is_made_up, is_reference

# A password can be any word. A key or a token is generated, unless it is plainly assigned.
Kind = Literal["password", "token", "hint"]

_STEM = re.compile(rb"pass|pw|psk|secret|token|key|cred|auth|salt|cookie|session|sid|mnemonic|sig")
_FOREIGN = re.compile("contraseña|パスワード|密码|密钥", re.IGNORECASE)
_IN_NAME = string.ascii_letters + string.digits + "_-"
_NAME_END = re.compile(r"[A-Za-z0-9_-]{0,60}")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PASSWORD = re.compile(
    r".*(?:pass(?:word|wd|wort|phrase)|secret(?: key(?: base)?)?|(?<!by)(?<!com)(?<=[a-z ])pass)"
    r"|(?:.* )?(?:pwd|pw|psk|mnemonic)"
)
_TOKEN = re.compile(
    r".*(?:token|(?:api|access|private|auth|signing|encryption|account|master|license) ?key)"
)
_HINT = re.compile(
    r"(?:.* )?(?:key(?: data)?|pass|creds|credentials?|auth|authorization|salt|cookie|sig"
    r"|sid|session ?id|secret.*)"
)
_NO_SECRET = re.compile(
    r"(?:.* )?(?:public|pub|cache|idempotency|primary|foreign|sort|query|host|storage|page) "
    r"(?:key|token)|.* (?:name|id|type|path|file|url|ref|arn|hash|length)(?<!session id)"
)
_STAGES = ("v", "prod", "production", "live", "dev", "test", "staging", "old", "new", "value", "b")

_LINK = re.compile(
    r"""\\?["'`*\]]{0,3}(?:
      (?P<assigned> ,?\s{1,40}["']?value["']?[ ]?[:=][ ]?
      | (?:[ ]?:[ ]&?\w{1,12}|[ ]string)?[ \t]{0,40}(?::=|=>|=(?![=~])) (?:[ ]{0,40}|base64:)
      | :- | ,[ ]?(?=["']) | \((?=["']) | > | [ ](?:\|\||\?\?|or)[ ](?=["'])
      )
    | (?P<labelled> [ ]?[:：](?!:)[ \t*]{0,40} | は | 是 )
    | (?P<said> (?:[ ][a-z]{1,12}){0,5}?[ ](?:is|was|to|es|are(?:[ ]\w{1,20}[ ]/)?):?[ ] )
    | (?P<beside> [ ]?\|?[ ]{1,4} | (?:[ ]is)?:[ ]?[>|]?-?\s{1,20}(?:```\w{0,9}\n)? )
    )(?:base64:|(?:Basic|Bearer|[Tt]oken)[ ])?
    (?: \\?"(?P<double>(?:[^"\\\n]|\\[^"\n]){1,4000}+)\\?" | '(?P<single>[^'\n]{1,4000}+)'
      | `?(?P<bare>(?![>|]-?\n|```|\*\*)[!#-&(-_a-~]{1,4000}+) )""",
    re.VERBOSE,
)
_BARE_END = re.compile(r"[&;,](?=[A-Za-z_ ]+=)|</|\\n|[.,;:)}\]]*\Z")


def named_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Yields the range of each secret value. The work for each name is bounded."""
    end = 0
    for stem in _STEM.finditer(text.encode("ascii", "replace").lower()):
        if stem.start() < end:
            continue
        reach = max(stem.start() - 60, 0)
        after = _NAME_END.match(text, stem.end())
        assert after  # It may be empty.
        start, end = reach + len(text[reach : stem.start()].rstrip(_IN_NAME)), after.end()
        if text[start - 1 : start] != "$" or text[end : end + 2].strip() == "=":
            kind = _kind(text[start:end])
            yield from _value(text, start, end, kind) if kind else ()
    for name in () if text.isascii() else _FOREIGN.finditer(text):
        yield from _value(text, *name.span(), "password")


@lru_cache(maxsize=1024)
def _kind(name: str) -> Kind | None:
    parts = [part.lower() for part in _PART.findall(name)]
    while parts[1:] and parts[-1] in _STAGES:
        parts.pop()
    words = " ".join(parts)
    if _NO_SECRET.fullmatch(words) or name in ("PWD", "OLDPWD", "PASS"):
        return None
    if _PASSWORD.fullmatch(words):
        return "password"
    return "token" if _TOKEN.fullmatch(words) else "hint" if _HINT.fullmatch(words) else None


def _value(text: str, start: int, end: int, kind: Kind) -> Iterator[tuple[int, int]]:
    if not (link := _LINK.match(text, end)):
        return
    group = next(name for name in ("double", "single", "bare") if link[name])
    value, is_quoted = link[group], group != "bare"
    if not is_quoted and (closing := _BARE_END.search(value)):
        value = value[: closing.start()]
    span = link.start(group), link.start(group) + len(value)
    # A generated value may happen to look like a call, as in `a8Xq2Lp9(abc`.
    pieces = re.split(r"[(\[<$]", value)[0].split(".")
    if any(map(is_generated, pieces[:2])) and not re.match(r"~?/[a-z]+/|\w+://|&", value):
        if "..." not in value and "xxxx" not in value and not re.search(r"\.[a-z]{2,4}$", value):
            yield span
    elif kind != "hint" and not is_reference(value):
        yield from [span] * _is_literal(link, value, kind, text[start:end])


def _is_literal(link: re.Match[str], value: str, kind: Kind, name: str) -> bool:
    """Whether a value that is not plainly generated is the secret itself."""
    is_quoted, following = not link["bare"], link.string[link.end() : link.end() + 2]
    if is_generated(value) or (is_made_up(value) and (kind == "password" or not link["beside"])):
        return not (value.isdigit() and (link["beside"] or link["said"] or kind == "token"))
    is_variable = name.isupper() and link["assigned"] == "="
    if kind == "token":
        is_given = is_variable or (
            is_quoted and link["assigned"] and link["assigned"][0] not in ",("
        )
        return bool(is_given) and len(value) >= 8 and not value.isidentifier()
    if link["assigned"]:
        is_setting = link["assigned"] in ("=", ">", ":-") or "value" in link["assigned"]
        is_argument = link["assigned"][0] in ",(" and not (name.isupper() or name[:3] == "set")
        is_code = (
            bool(_STEM.search(value.lower().encode("ascii", "replace")))
            or "_" in value
            or following[:1] in (",", ")")
            or link["bare"] != value
        )
        return not is_argument and (is_quoted or is_variable or (is_setting and not is_code))
    is_word = value.isalpha() and value.islower() and len(value) > 5
    if link["labelled"]:
        ends_line = following[:1] in ("", "\n") and link["bare"] == value
        return (is_quoted and " " not in value) or (is_word and ends_line and name.islower())
    if link["beside"] and (name.isupper() or name.startswith("--")):  # SQL, a macro, an option.
        return is_quoted or (is_word and name.startswith("--") and following == " -")
    return False
