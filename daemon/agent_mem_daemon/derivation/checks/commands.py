"""The checks in a command line, and what its exit code says about each."""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from agent_mem_daemon.derivation.checks import check_tools as known
from agent_mem_daemon.derivation.checks.check_tools import Tool
from agent_mem_daemon.derivation.checks.coverage import Check
from agent_mem_daemon.derivation.checks.runners import RUNNERS
from agent_mem_daemon.derivation.checks.shell import Outcome, Simple, simple_commands
from agent_mem_daemon.model.paths import resolve
from agent_mem_daemon.model.turns import CheckResult, Command

RunOutcome = Literal[Outcome, "not_started"]

MAX_WRAPPERS = 8
MAX_WORDS = 200
HIDDEN_RUN = "(its own script)"
HOOKS_PASSED = "its pre-commit hooks passed"

# Not executable, or not found; npm without a package.json; cmd's "not found".
_NOT_STARTED = (126, 127, 254, 9009)
_KILLED = (124, 129, 130, 137, 141, 143)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_QUANTITY = re.compile(r"[\d.]+[smh]?|true|false|auto")
_PROGRAM_SUFFIX = re.compile(r"\.(exe|cmd|bat)$|(?<=.)@.*|(?<=python)[\d.]+(\.exe)?$")
_SCRIPT_SUFFIX = re.compile(r"\.(sh|bash|ps1|py|[cm]?[jt]s|rb)$")
_WORKSPACE = re.compile(r"^(-w|--workspace)(?==|$)")
_PYTHON_TEST = re.compile(r"(test_\w+|\w+_tests?|tests?)\.py")
_OTHER_TEST = re.compile(r".+[._](test|spec)\.([cm]?[jt]s|rb|sh)|test[_-].+\.([cm]?[jt]s|rb|sh)")
_NAME = re.compile(r"(?<![\w.-])[a-z]+")
_RUNS_A_FILE = re.compile(
    r"[;&|({\n](?: *+(?:\w++=\S*+|then|do|else|if|!) )*+ *+[\w~$\"'-]*+[./\\]"
)
_PROGRAMS = frozenset(
    _NAME.findall(name)[0]
    for names in (
        *(known.TOOLS, known.WRAPPERS, known.CONTAINER_WRAPPERS, known.SHELLS, known.INTERPRETERS),
        *(known.PACKAGE_MANAGERS, known.TASK_RUNNERS, known.BUILD_SYSTEMS, ["commit"]),
    )
    for name in names
)


class Run(NamedTuple):
    check: Check
    outcome: RunOutcome
    text: str  # The command as written, with its wrappers.
    folder: str
    is_one_of_several: bool  # As each task is in `make lint test`.
    program: str  # Without its wrappers.
    result: CheckResult | None = None

    @property
    def key(self) -> str:
        """The value of `CheckResult.check` for this run."""
        return f"{self.text} ({self.check.tool})" if self.is_one_of_several else self.text

    @property
    def is_commit(self) -> bool:
        return self.check.tool == known.COMMIT_HOOK.name


class Step(NamedTuple):
    command: Simple
    runs: list[Run]


class _Call(NamedTuple):
    tool: Tool
    arguments: list[str]
    folder: str


def has_verdict(exit_code: int | None) -> bool:
    """Whether a command ran to its end."""
    return exit_code is not None and exit_code not in _KILLED and not -64 <= exit_code < 0


def check_runs(event: Command, folder: str) -> list[Run]:
    """The check runs in a command, each with its outcome. `folder` is where it ran, resolved."""
    results = {result.check: result for result in event.results}
    runs = [
        _by_result(run, result) if (result := results.get(run.key)) else run
        for step in steps_of(event.command, event.exit_code, folder)
        for run in step.runs
    ]
    if not runs and (hidden := results.get(HIDDEN_RUN)):
        return [_hidden_run(event, hidden, folder)]
    is_explained = any(run.result and run.outcome != "passed" for run in runs)
    if not has_verdict(event.exit_code):  # It still runs, or a timeout or the user ended it.
        runs = [
            run if run.result or run.is_commit else run._replace(outcome="masked") for run in runs
        ]
    return [
        _by_exit_code(run, event.exit_code)
        for run in runs
        if run.outcome != "unknown"
        and not (run.outcome == "suspect" and is_explained)
        and (run.result or run.outcome == "passed" or not run.is_commit)
    ]


def _hidden_run(event: Command, result: CheckResult, folder: str) -> Run:
    """The run for a command that is not a known check, but failed with a test runner's summary."""
    tool = next(r.tools[0] for r in RUNNERS if r.name in result.runners)
    moves = [command.moves for command in simple_commands(event.command, "failed")]
    there = _folder_after(folder, moves[-1] if moves else ())
    check = _check(_Call(known.TOOLS.get(tool, Tool(tool, "test")), [], there))
    return Run(check, "failed", event.command, folder, False, "", result)


def _by_result(run: Run, result: CheckResult) -> Run:
    if result.summary == HOOKS_PASSED:
        run = run._replace(check=_check(_Call(known.TOOLS["pre-commit run"], [], run.folder)))
    return run._replace(outcome=result.outcome, result=result)


def _by_exit_code(run: Run, exit_code: int | None) -> Run:
    is_misused = exit_code in (*_NOT_STARTED, *known.MISUSE.get(run.check.tool, ()))
    if not is_misused or run.outcome not in ("failed", "suspect"):
        return run
    if run.result and run.result.summary and exit_code not in _NOT_STARTED:
        return run  # The check printed a summary, so the exit code is another command's.
    return run._replace(outcome="not_started")


def steps_of(line: str, exit_code: int | None, folder: str = "/") -> list[Step]:
    """Each command of the line, with its checks as the exit code alone judges them."""
    if not _may_check(line):
        return []
    if not has_verdict(exit_code):
        return _steps(line, "unknown", folder, 0)
    return _steps(line, "failed" if exit_code else "passed", folder, 0)


def _may_check(line: str) -> bool:
    """A quick filter: most commands only read, and parsing them all would slow an import."""
    return not _PROGRAMS.isdisjoint(_NAME.findall(line)) or bool(_RUNS_A_FILE.search(f";{line}"))


@lru_cache(maxsize=1024)  # Agents run the same few commands again and again.
def _steps(line: str, outcome: Outcome, start: str, depth: int) -> list[Step]:
    steps: list[Step] = []
    is_stashed = False
    for command in simple_commands(line, outcome):
        if command.words[:2] == ["git", "stash"] and command.words[2:3] not in (["list"], ["show"]):
            is_stashed = command.words[2:3] not in (["pop"], ["apply"]) and "stash pop" in line
        # A check that runs while the changes are stashed says nothing about them.
        own = _steps_in(command, _folder_after(start, command.moves), depth)
        steps += [Step(command, [])] if is_stashed else own
    suspects = [step.runs for step in steps if step.command.outcome == "suspect"]
    if not suspects or any(not run.is_commit for run in suspects[-1]):
        return steps
    # The failed chain does not end in a check, as in `pytest && git push`, so its checks may have
    # passed.
    return [
        Step(command, [_excused(run, runs is suspects[-1]) for run in runs])
        for command, runs in steps
    ]


def _excused(run: Run, ends_chain: bool) -> Run:
    return run._replace(outcome="unknown") if run.outcome == "suspect" and not ends_chain else run


def _folder_after(start: str, moves: tuple[str, ...]) -> str:
    folder = previous = start
    for move in moves[-MAX_WRAPPERS:]:
        # A folder given by a variable is most often the repository's root.
        target = previous if move == "-" else start if "$" in move else resolve(folder, move)
        folder, previous = target, folder
    return folder


def _steps_in(command: Simple, folder: str, depth: int) -> list[Step]:
    words, folder = _unwrap(command.words[:MAX_WORDS], folder)
    if words and _program(words[0]) in known.SHELLS and depth < MAX_WRAPPERS:
        flag = next((n for n, w in enumerate(words) if re.fullmatch(r"-\w*c|-Command", w)), 0)
        if flag:
            script = f"set {' '.join(words[1 : flag + 1])}\n{''.join(words[flag + 1 : flag + 2])}"
            inner = _steps(script, command.outcome, folder, depth + 1)
            return [Step(step.command.within(command), step.runs) for step in inner]
    if not words or known.NOT_A_RUN.intersection(words):
        return [Step(command, [])]
    if words[:2] == ["git", "commit"] and not {"--no-verify", "-n"}.intersection(words):
        check = _check(_Call(known.COMMIT_HOOK, [], folder))
        return [Step(command, [Run(check, command.outcome, "git commit", folder, False, "git")])]
    settings = (word for word in command.words if word.startswith(("PYTEST_ADDOPTS=", "GOFLAGS=")))
    words = [*words, *(part for word in settings for part in word.partition("=")[2].split())]
    calls = list(_calls(words, folder))
    several, program = len(calls) > 1, _program(words[0])
    outcome = "suspect" if command.outcome == "failed" and several else command.outcome
    if outcome == "passed" and not known.NEVER_FAILS.isdisjoint(
        w.removesuffix("=true") for w in words
    ):
        outcome = "masked"
    runs = [Run(_check(c), outcome, command.text, c.folder, several, program) for c in calls]
    return [Step(command, runs)]


def _program(word: str) -> str:
    return _PROGRAM_SUFFIX.sub("", word.rpartition("/")[2].rpartition("\\")[2])


def _match(words: list[str], names: Collection[str]) -> tuple[str, list[str]]:
    """The longest of these names that the command starts with, and the words after it."""
    if words[:1] == ["cargo"] and words[1:2] and words[1].startswith("+"):
        words = [words[0], *words[2:]]
    program = _program(words[0]) if words else ""
    for length in (3, 2, 1):
        if (name := " ".join([program, *words[1:length]])) in names:
            return name, words[length:]
    return "", words


def _skip_options(words: list[str], valued: Collection[str], folder: str) -> tuple[list[str], str]:
    rest = iter(words)
    for word in rest:
        option, equals, value = word.partition("=")
        if option in known.FOLDER_OPTIONS and option not in valued:
            folder = resolve(folder, value if equals else next(rest, "."))
        elif word in valued:
            next(rest, None)
        elif not (word.startswith("-") or _ASSIGNMENT.match(word) or _QUANTITY.fullmatch(word)):
            return [word, *rest], folder
    return [], folder


def _unwrap(words: list[str], folder: str) -> tuple[list[str], str]:
    words, folder = _skip_options(words, (), folder)
    for _ in range(MAX_WRAPPERS):
        wrapper, rest = _match(words, known.WRAPPERS)
        if wrapper == "nix develop":
            rest = rest[next((n + 1 for n, w in enumerate(rest) if w in ("-c", "--command")), 0) :]
        if wrapper:
            if rest[:1] in (["-c"], ["-"]):  # The program is given inline.
                return [], folder
            if wrapper.startswith("mise") and "--" in rest:
                rest = rest[rest.index("--") :]
            words, folder = _skip_options(rest, known.WRAPPERS[wrapper], folder)
            if wrapper in ("pdm run", "hatch run", "pixi run") and words and _script(words[0]):
                words = words if words[0] in known.TOOLS else ["task", *words]
            continue
        wrapper, rest = _match(words, known.CONTAINER_WRAPPERS)
        if not wrapper:
            is_like_one = words[1:2] in (["run"], ["exec"]) and "--" in words[2:-1]
            if not is_like_one or _program(words[0]) in _PROGRAMS:
                break
            words = words[words.index("--") + 1 :]
            continue
        words = _skip_options(rest, known.CONTAINER_OPTIONS, folder)[0][1:]
        words = words[words[:1] == ["--"] :]
    return words, folder


def _calls(words: list[str], folder: str) -> Iterator[_Call]:
    program = _program(words[0])
    name, arguments = _match(words, known.TOOLS)
    tool = known.TOOLS.get(name)
    if tool and tool.kind == "scan" and "fix" in arguments:
        return
    if tool and (not tool.needs or tool.needs.intersection(arguments)):
        if name.startswith("unittest"):
            arguments = [word if "/" in word else _module_path(word) for word in arguments]
        yield _Call(tool, arguments, folder)
    elif program in known.PACKAGE_MANAGERS or (program == "node" and "--run" in words[:2]):
        yield from _package_calls(words, folder)
    elif program in known.TASK_RUNNERS or program in known.BUILD_SYSTEMS:
        yield from _task_calls(program, words[1:], folder)
    elif program in known.SHELLS or program in known.INTERPRETERS:
        if "-n" not in words[:2]:  # `-n` only checks the syntax.
            yield from _file_calls(*_skip_options(words[1:], (), folder))
    else:
        yield from _file_calls(words, folder)


def _module_path(word: str) -> str:
    return word if word.startswith(("-", ".")) else word.removesuffix(".py").replace(".", "/")


def _script(name: str, is_javascript: bool = False) -> Tool | None:
    """What a project's own script does, by its name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", ":", name).lower()
    spaced = re.sub(r"type[-_:]?check|check[-_:]types?", "types", spaced)
    parts = [part for part in re.split(r"[-_:./]", spaced) if part not in ("", "run", "all", "fix")]
    kinds = [known.SCRIPT_KINDS[part] for part in parts if part in known.SCRIPT_KINDS]
    if not kinds or known.CHORES.intersection(parts):
        return None
    kind = "lint" if {"format", "fmt"}.intersection(parts) else kinds[0]
    kind = "e2e" if "e2e" in kinds else kind
    is_plain = parts in (["tests"], ["runtests"], ["tsc"], ["test", "e2e"])
    return Tool(
        kind if is_plain else ":".join(parts),
        kind,
        filters=frozenset(("-t", "-k", "-g", "-m")),
        is_script=True,
        is_javascript=is_javascript,
    )


def _package_calls(words: list[str], folder: str) -> Iterator[_Call]:
    program, rest = _program(words[0]), iter(words[1:])
    packages: list[str] = []
    runs_script = False
    for word in rest:
        option, equals, value = word.partition("=")
        selects = option in ("--filter", "-F", "--workspace", "workspace")
        if selects or (option == "-w" and program == "npm"):
            packages += ["--filter", value if equals else next(rest, "")]
        elif option in known.FOLDER_OPTIONS:
            folder = resolve(folder, value if equals else next(rest, "."))
        elif word in ("run", "run-script", "--run"):
            runs_script = True
        elif word not in ("exec", "dlx", "x") and not word.startswith("-"):
            command = ["test" if word == "t" else word, *rest, *packages]
            script = _script(command[0], True) if runs_script or word != "ci" else None
            if _match(command, known.TOOLS)[0] or _SCRIPT_SUFFIX.search(word):
                yield from _calls(command, folder)
            elif script:
                yield _Call(script, [_WORKSPACE.sub("-F", given) for given in command[1:]], folder)
            return


def _task_calls(program: str, words: list[str], folder: str) -> Iterator[_Call]:
    """One call for each task that is a check: `make lint test`, `mvn clean verify`."""
    own = words[: words.index("--")] if "--" in words else words
    if program.endswith("make") and "-n" in own:
        return
    tasks: list[str] = []
    arguments: list[str] = []
    rest = iter(own)
    for word in rest:
        if word in known.FOLDER_OPTIONS:
            folder = resolve(folder, next(rest, "."))
        elif word in known.FILTERS or word in known.VALUED or word == "-x":
            arguments += ["--exclude" if word == "-x" else word, next(rest, "")]
        elif _ASSIGNMENT.match(word):
            arguments += [] if word.startswith(("V=", "VERBOSE=")) else ["--only", word]
        elif word.startswith("-") or "/" in word or _QUANTITY.fullmatch(word):
            arguments.append(word)
        else:
            tasks.append(word)
    system = known.BUILD_SYSTEMS.get(program)
    for task in tasks or (["build"] if program.endswith("make") else []):
        module, _, name = task.rpartition(":") if system else ("", "", task)
        builds = name == "all" or (system == "mvn" and name in ("package", "install"))
        if tool := _script("build" if builds else name):
            tool = tool._replace(name=f"{system} {name}", is_script=False) if system else tool
            scope = [module.strip(":").replace(":", "/")] if module else []
            yield _Call(tool, [*scope, *arguments, *words[len(own) :]], folder)


def _file_calls(words: list[str], folder: str) -> Iterator[_Call]:
    """A test file run directly, or a script such as `./run_tests.sh`."""
    path = words[0].replace("\\", "/") if words else ""
    name = posixpath.basename(path)
    stem = "ci" if path.endswith("ci/run") else _SCRIPT_SUFFIX.sub("", name)
    if _PYTHON_TEST.fullmatch(name):
        yield _Call(known.TOOLS["pytest"], [path], folder)
    elif _OTHER_TEST.fullmatch(name):
        is_javascript = name.endswith("s")
        tool = known.TOOLS["node"] if is_javascript else Tool("test file", "test")
        yield _Call(tool, [path], folder)
    elif stem != path and not path.startswith(("/bin/", "/usr/")) and (script := _script(stem)):
        parts = re.split(r"[-_.]", stem.lower())
        if all(part in known.SCRIPT_KINDS or part in known.SCRIPT_FILLERS for part in parts):
            yield _Call(script, words[1:], folder)


def _check(call: _Call) -> Check:
    """The `Check` for a call. Options not known to change what is checked are ignored."""
    tool, rest = call.tool, iter(call.arguments)
    paths: set[str] = set()
    filters: set[tuple[str, str]] = set()
    extras: set[str] = set()
    for word in rest:
        option, equals, value = word.partition("=")
        if option in tool.filters or option in known.FILTERS:
            same = "--filter" if option == "-F" else option
            filters.add((same, value if equals else next(rest, "")))
        elif option in known.WIDENING_VALUES:
            extras.add(value if equals else next(rest, ""))
        elif option in known.NARROWING:
            filters.add((option, ""))
        elif option in known.WIDENING:
            extras.add(option)
        elif word in known.VALUED:
            next(rest, None)
        elif word and not word.startswith("-") and not _QUANTITY.fullmatch(word.strip(".") or "/"):
            paths.add(word)
    if tool.name == "cargo test":  # Its bare arguments choose tests by name.
        filters, paths = filters | {("-run", name) for name in paths}, set()
    if tool.name == "tsc":
        filters = {given for given in filters if given[1] not in (".", "tsconfig.json")}
    targets = {_target(tool, call.folder, path) for path in paths or ["."]}
    return Check(
        tool.name,
        tool.kind,
        tool.is_script,
        tool.is_javascript,
        tuple(sorted(targets)),
        tuple(sorted(filters)),
        tuple(sorted(extras)),
    )


def _target(tool: Tool, folder: str, path: str) -> str:
    """A target as a path, so that `a.py::test` lies below `a.py` as a file does below a folder."""
    target = resolve(folder, re.sub(r"::|:(?=\d+$)|\[", "/", re.sub(r"\.py(?=::|$)", "", path)))
    if target.endswith("/..."):
        return target.removesuffix("/...") or "/"
    # A Go package does not include the packages below it.
    return f"{target}/*.go" if tool.name.startswith("go ") else target
