"""Removing secrets from text before it is written anywhere. Every pattern runs in linear time."""

import re

from agent_mem_protocol.secret_names import named_secrets
from agent_mem_protocol.secret_values import is_generated, is_reference

# Raise this when the patterns catch more, so that stored text is redacted again.
REDACTION_VERSION = 2
REDACTED = "[redacted]"
_MOST_PASSES = 8

_PRIVATE_TAG = re.compile(r"<(/?)private>", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[\n;。]|[.!?] ")
_NAME = re.compile(r"[^\W_]{4,}")
_MOST_PRIVATE = 200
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
    (("dop_v1_", "shpat_", "sbp_", "dapi"), r"(?:dop_v1_|shpat_|sbp_|dapi)[a-f0-9]{30,}"),
    (("lin_api_", "ntn_", "pplx-", "r8_"), r"(?:lin_api_|ntn_|pplx-|r8_)[A-Za-z0-9]{30,}"),
    (("dckr_pat_", "hvs.", "figd_", "glsa_"), r"(?:dckr_pat_|hvs\.|figd_|glsa_)[\w-]{20,}"),
    (("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    (("amsync1_",), r"amsync1_[0-9a-fA-F]{40,}"),
    (("sg.",), r"SG\.[\w-]{16,64}\.[\w-]{16,}"),
    (("eyj",), r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/[\w/]+"),
]
_WORD = r"""["']?(?P<secret>(?<=")[^"\n]{1,200}+|(?<=')[^'\n]{1,200}+|[^\s"'`-][^\s"'`]{0,200}+)"""
# Places where a password stands without a name.
_IN_CONTEXT = [
    (
        ("://",),
        r"://[^\s/:@]{0,200}+:(?!\d+[/?])(?P<secret>[^\s@\"']{1,200}+(?:@[^\s/@]{1,200}+(?=@))*)@",
    ),
    (("@tcp(",), r":(?P<secret>[^\s:@]{1,200}+)@tcp\("),
    (("curl",), r"""(?<!\S)(?:-[a-zA-Z]{0,5}u|--user) ["']?[^\s:]{1,200}+:(?P<secret>[^\s"']+)"""),
    (("mysql", "sshpass"), rf"(?:mysql\w{{0,8}} [^\n]{{0,200}}?(?<= )-p|sshpass -p ?){_WORD}"),
    (
        (" login ", "mongo"),
        rf"(?:(?:docker|podman|az) login|mongo\w{{0,8}}) [^\n]{{0,200}}?(?<= )-p {_WORD}",
    ),
    (("redis-cli",), rf"redis-cli [^\n]{{0,200}}?(?<= )-a {_WORD}"),
    (("identified by", "securestring"), rf"(?i:identified by|-SecureString) (?=[\"']){_WORD}"),
    (
        ("-stdin", "--with-token"),
        rf"echo (?:-n )?{_WORD}[\"']? \| [^\n]{{0,200}}?(?:-stdin|--with-token)",
    ),
    (
        ("auth=(", "auth(", ".login("),
        rf"(?:auth=|Auth|\.login)\([\"'][^\"'\n]{{1,200}}+[\"'], ?(?=[\"']){_WORD}",
    ),
    (("/webhooks/",), r"/api/webhooks/\d{10,30}/(?P<secret>[\w-]{30,})"),
    ((":aa",), r"(?<!\d)(?P<secret>\d{8,12}:AA[\w-]{30,})"),
]
_LONG_RUN = "0" * 32
_AS_ZEROS = bytes(48 if chr(byte).isalnum() else 32 for byte in range(256))
# Places where a value counts as a secret only if it looks randomly generated.
_IF_GENERATED = [
    (("://",), r"://(?P<secret>[\w-]{16,200}+)@"),
    (("bearer",), r"(?i:bearer) +(?P<secret>[\w.~+/=-]{12,})"),
    (("[redacted],",), r"\[redacted\],(?P<secret>[A-Za-z0-9+/]{40})\b"),  # AWS's pair of keys.
    ((_LONG_RUN,), r"(?<![^\s\"'`])(?P<secret>[A-Za-z0-9]{32,64}+)(?![^\s\"'`,.])"),
]
_PATTERNS = [
    *(
        (hints, re.compile(rf"(?<![\w-])(?P<secret>{body})", re.ASCII), False)
        for hints, body in _TOKENS
    ),
    *((hints, re.compile(body), False) for hints, body in _IN_CONTEXT),
    *((hints, re.compile(body), True) for hints, body in _IF_GENERATED),
]
_HINTS = {hint for hints, _, _ in _PATTERNS for hint in hints}


def redact(text: str) -> str:
    """Hiding one secret can bring the next into a pattern's reach, so look again."""
    for _ in range(_MOST_PASSES):
        before, text = text, _redact_once(text)
        if text == before:
            break
    return text


def without_blocks(text: str) -> str:
    """Redacts key blocks and <private> spans, which a line-by-line pass would miss."""
    return _KEY_BLOCK.sub(REDACTED, _without(text, private_spans(text)))


def _redact_once(text: str) -> str:
    lowered = text.lower()
    if "<private>" in lowered or "-----begin" in lowered:
        text = without_blocks(text)
    found = {hint for hint in _HINTS if hint in lowered}
    if _LONG_RUN.encode() in text.encode("ascii", "replace").translate(_AS_ZEROS):
        found.add(_LONG_RUN)
    for hints, pattern, needs_generated in _PATTERNS:
        if not found.isdisjoint(hints):
            matches = (m for m in pattern.finditer(text) if _is_secret(m, needs_generated))
            text = _without(text, [match.span("secret") for match in matches])
    return _without(text, sorted(named_secrets(text)))


def _is_secret(match: re.Match[str], needs_generated: bool) -> bool:
    value = match["secret"]
    if not needs_generated:
        looks_real = is_generated(value) and not re.search(r"xxxx|^\$|\.\.\.", value)
        return looks_real or not is_reference(value)
    is_hash = match[0] == value and (value.islower() or value.isupper() or value.isalpha())
    return not is_hash and is_generated(value)


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    kept, position = [], 0
    for start, end in spans:
        if start >= position:
            kept += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join(kept) + text[position:] if kept else text


def private_spans(text: str) -> list[tuple[int, int]]:
    """The range of each <private> span, tags included. An unclosed span runs to the end."""
    spans: list[tuple[int, int]] = []
    depth = 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            spans += [(tag.start(), len(text))] * (depth == 0)
            depth += 1
        elif depth:
            depth -= 1
            spans[-1] = spans[-1][0], len(text) if depth else tag.end()
    return spans


def private_phrases(prompt: str) -> list[str]:
    """Each private span's sentences and the names in them, as an agent may repeat those."""
    found: list[str] = []
    for start, end in private_spans(prompt):
        text = _PRIVATE_TAG.sub(" ", prompt[start:end])
        for part in filter(_NAME.search, _SENTENCE_END.split(text)):
            is_short = len(part.split()) <= 3  # If so, a capitalised first word counts as a name.
            names = (
                name
                for place, name in enumerate(_NAME.findall(part))
                if not name.isalpha() or (name[0].isupper() and (place or is_short))
            )
            found += (part.strip(), *names)
    return list(dict.fromkeys(found))[:_MOST_PRIVATE]
