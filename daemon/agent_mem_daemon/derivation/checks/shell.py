"""What a command line's exit code says about each command in it. Nothing is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple

Outcome = Literal[
    "passed",
    "failed",
    "suspect",  # Another command of its `&&` chain may be the one that failed.
    "masked",  # It ran, but a pipe, `;` or `||` hid its exit code.
    "unknown",  # It may not have run at all.
]

MAX_TOKENS = 2000
MAX_NESTING = 16

_TOKEN = re.compile(
    r"""(?:[^\S\n]|\\\n)+ | \#[^\n]*
    | (?P<heredoc> <<-?[ ]*["'\\]?(?P<end>\w+)["']? )
    | (?P<redirect> \d?[<>]&[\d-] | (?P<to_file> &>>? | \d?>>? | <<< | < ) )
    | (?P<operator> && | \|\| | \|& | [;&|()\n] )
    | (?P<word> (?: '[^']*+'? | "(?:[^"\\]|\\.)*+"? | `[^`]*+`? | \$\((?:[^()]|\([^()]*+\)?)*+\)?
                  | \\[^\n] | [^\s;&|()<>\\] )++ )""",
    re.VERBOSE | re.DOTALL,
)
_ROW = re.compile(r"[^\n]*\n|[^\n]+")
# A backslash before a letter is kept: that is a Windows path.
_QUOTING = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\([^\w.])""", re.DOTALL)
_OPENERS = ("if", "for", "while", "until", "case")
_CLOSERS = ("fi", "done", "esac")
_KEYWORDS = (*_OPENERS, *_CLOSERS, "then", "else", "elif", "do", "!")
_DEPENDABLE = (
    *(":", ".", "cd", "pushd", "popd", "echo", "printf", "true", "export", "set", "unset"),
    *("sleep", "mkdir", "pwd", "date", "tail", "head", "tee", "cat", "sort", "uniq", "wc", "cut"),
    "source",
)
# These answer a question with their exit code.
_PROBES = ("grep", "rg", "test", "[", "[[", "which", "type", "command", "diff", "cmp", "ls")


class Simple(NamedTuple):
    words: list[str]
    text: str  # As written, without redirections.
    outcome: Outcome
    moves: tuple[str, ...]  # The `cd` arguments that led to its folder.
    before: str  # The operator in front of it.
    pipe: tuple[list[str], ...]  # The commands that its output goes through.
    to_file: str  # Where that output ends up, if not on the screen.
    hides_errors: bool  # Its standard error goes to a file of its own.
    hides_exit_code: bool

    def within(self, outer: "Simple") -> "Simple":
        """This command with the pipes and redirections of the group or shell around it."""
        return self._replace(
            pipe=self.pipe + outer.pipe,
            to_file=self.to_file or outer.to_file,
            hides_errors=self.hides_errors or outer.hides_errors,
            hides_exit_code=self.hides_exit_code or outer.hides_exit_code,
        )


@dataclass(slots=True)
class _Node:
    """A simple command, or a group of them in brackets."""

    before: str  # The operator in front of it.
    words: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    group: "list[_Node] | None" = None
    moves: tuple[str, ...] = ()
    pipefail: bool = False
    errexit: bool = False
    hidden: bool = False  # Negated, or inside a loop or a condition.
    redirections: dict[str, str] = field(default_factory=dict)  # Each operator's file.

    @property
    def name(self) -> str:
        return self.words[0] if self.words else ""


_Pipeline = list[_Node]
_Token = tuple[str, bool, str]  # Its text, whether it is a word, and any `>` before it.


def simple_commands(line: str, outcome: Outcome) -> list[Simple]:
    """Each command of a line that had this outcome as a whole."""
    tokens = list(islice(_tokens(line), MAX_TOKENS + 1))
    if len(tokens) > MAX_TOKENS:
        return []
    return list(_judge_list(_parse(iter(tokens), _Node(";"), 0), outcome))


def _tokens(line: str) -> Iterator[_Token]:
    position, redirection = 0, ""
    heredocs: list[str] = []
    while position < len(line):
        match = _TOKEN.match(line, position)
        position = match.end() if match else position + 1
        if not match:
            continue
        if match["heredoc"]:
            heredocs.append(match["end"])
        elif match["to_file"]:
            redirection = match[0]
        elif match["word"] or match["operator"]:
            yield match[0], bool(match["word"]), redirection if match["word"] else ""
            redirection = ""
        if match[0] == "\n":
            position, heredocs = _skip_heredocs(line, position, heredocs), []


def _skip_heredocs(line: str, position: int, ends: list[str]) -> int:
    for end in ends:
        while row := _ROW.match(line, position):
            position = row.end()
            if row[0].strip() == end:
                break
    return position


def _parse(tokens: Iterator[_Token], outer: _Node, depth: int) -> list[_Node]:
    nodes: list[_Node] = []
    blocks = 0
    node = _Node(";", moves=outer.moves, pipefail=outer.pipefail, errexit=outer.errexit)
    for token, is_word, redirection in tokens:
        at_start = not node.words and node.group is None
        if redirection:
            node.redirections[redirection.replace(">>", ">")] = _unquoted(token)
        elif token == ")" or (token == "}" and at_start):
            if depth:
                break
        elif token in ("(", "{") and at_start and depth < MAX_NESTING:
            node.group = _parse(tokens, node, depth + 1)
        elif is_word and at_start and token in _KEYWORDS:
            blocks = max(blocks + (token in _OPENERS) - (token in _CLOSERS), 0)
            node.hidden = True
            node.group = [] if token in _CLOSERS else None
        elif is_word:
            node.written.append(token)
            node.words.append(_unquoted(token))
        elif not at_start:
            nodes.append(node)
            node = _next_node(node, {"\n": ";", "(": ";", "|&": "|"}.get(token, token), blocks > 0)
    if node.words or node.group is not None or node.before == "&":
        nodes.append(node)
    return nodes


def _unquoted(word: str) -> str:
    return _QUOTING.sub(lambda found: found[1] or found[2] or found[3], word)


def _next_node(last: _Node, operator: str, hidden: bool) -> _Node:
    node = _Node(operator, [], [], None, last.moves, last.pipefail, last.errexit, hidden)
    if last.name in ("cd", "pushd", "Set-Location"):
        node.moves += (last.words[-1] if len(last.words) > 1 else "~",)
    elif last.name == "popd":
        node.moves += ("-",)
    elif last.name == "set":
        for option, value in zip(last.words[1:], [*last.words[2:], ""], strict=False):
            if option.startswith(("-", "+")):
                if "e" in option or value == "errexit":
                    node.errexit = option[0] == "-"
                if value == "pipefail":
                    node.pipefail = option[0] == "-"
    return node


def _split(nodes: list[_Node], operators: tuple[str, ...]) -> list[list[_Node]]:
    parts: list[list[_Node]] = []
    for node in nodes:
        if not parts or node.before in operators:
            parts.append([])
        parts[-1].append(node)
    return parts


def _unproven(outcome: Outcome) -> Outcome:
    return "unknown" if outcome == "unknown" else "masked"


def _judge_list(nodes: list[_Node], outcome: Outcome) -> Iterator[Simple]:
    """Only the last statement sets the exit code, unless an earlier one would end the script."""
    statements = _split(nodes, (";", "&"))
    deciding: list[_Pipeline] = []
    verdicts: list[tuple[_Pipeline, Outcome | None]] = []
    for statement, following in zip(statements, [*statements[1:], None], strict=False):
        chain = _split(statement, ("&&", "||"))
        exits = len(chain) > 1 and chain[-1][0].before == "||" and _exits_badly(chain[-1][0])
        if exits:
            chain.pop()
        if following and following[0].before == "&":
            verdicts += ((pipeline, "unknown") for pipeline in chain)
            continue
        # `set -e` overlooks a failure before the end of an `&&` chain.
        first = 0 if exits or not following else len(chain) - statement[0].errexit
        if first and len(chain) > 1 and any(p[0].name not in _DEPENDABLE for p in chain[:-1]):
            first = len(chain)
        # What stands before `||` may have failed, and what follows it may not have run.
        rescued = max((n for n, p in enumerate(chain) if p[0].before == "||"), default=-1)
        first = max(first, rescued + (outcome == "passed"))
        verdicts += ((p, _unproven(outcome) if n < first else None) for n, p in enumerate(chain))
        deciding += chain[first:]
    shares = iter(_share([[n for n in p if n.pipefail] or p[-1:] for p in deciding], outcome))
    for pipeline, verdict in verdicts:
        yield from _judge_pipeline(pipeline, verdict or next(shares))


def _exits_badly(node: _Node) -> bool:
    return node.name == "exit" and node.words[1:] != ["0"]


def _share(links: list[list[_Node]], outcome: Outcome) -> list[Outcome]:
    """The outcome of each of several commands that must all succeed."""
    if outcome not in ("failed", "suspect") or len(links) == 1:
        return [outcome] * len(links)
    fallible = [any(map(_can_fail, link)) for link in links]
    if any(node.name in _PROBES for link in links for node in link):
        return ["unknown"] * len(links)
    blame = outcome if sum(fallible) == 1 else "suspect"
    return [blame if can_fail else "unknown" for can_fail in fallible]


def _can_fail(node: _Node) -> bool:
    only_assigns = node.group is None and all("=" in word for word in node.words)
    return not only_assigns and node.name not in _DEPENDABLE


def _judge_pipeline(pipeline: _Pipeline, outcome: Outcome) -> Iterator[Simple]:
    if pipeline[0].hidden:
        outcome = _unproven(outcome)
    if pipeline[0].pipefail:
        outcomes = _share([[node] for node in pipeline], outcome)
    else:
        outcomes = [*[_unproven(outcome)] * (len(pipeline) - 1), outcome]
    files = (n.redirections.get(operator) for n in pipeline for operator in (">", "1>", "&>"))
    to_file = next(filter(None, files), "")
    for place, (node, share) in enumerate(zip(pipeline, outcomes, strict=True), 1):
        pipe = tuple(later.words or ["("] for later in pipeline[place : place + MAX_NESTING])
        command = Simple(
            *(node.words, " ".join(node.written), share, node.moves, node.before, pipe, to_file),
            hides_errors="2>" in node.redirections,
            hides_exit_code=node.hidden or (bool(pipe) and not node.pipefail),
        )
        if node.group is not None:
            yield from (inner.within(command) for inner in _judge_list(node.group, share))
        elif node.words:
            yield command
