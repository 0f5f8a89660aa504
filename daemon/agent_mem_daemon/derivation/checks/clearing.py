"""Whether a passing check clears an earlier failure. This is decided only here."""

import posixpath
import re

from msgspec.structs import replace

from agent_mem_daemon.derivation.checks.coverage import Check, check_of
from agent_mem_daemon.derivation.checks.reading import own_runners
from agent_mem_daemon.derivation.checks.runners import SILENT
from agent_mem_daemon.model.items import Item, LatestRun
from agent_mem_daemon.model.paths import is_within, resolve

TREE = "tree:"  # Prefix of the term that names the working tree where an item was observed.
MACHINE = "machine:"  # The same for the machine, if it is not this one.
_COMPILE_ERROR = re.compile(
    r"error\[E\d+\]|error: .* --> |(?:vet: )?\S+\.go:\d+:\d+: |.*: error CS\d+"
    r"|\S+\.swift:\d+.* error: "
)
# A pass of the key shows that the code compiles for each of the listed tools.
_COMPILES_FOR = {
    "cargo test": ("cargo test", "cargo build", "cargo check"),
    "go test": ("go test", "go build", "go vet"),
    "go vet": ("go test", "go build"),
    "dotnet test": ("dotnet test", "dotnet build"),
    "swift test": ("swift test", "swift build"),
}
_CHOOSES_TESTS = ("-run", "-skip", "-short", "--filter", "-E", "--no-run")


def tree_of(item: Item) -> str:
    return next((term.removeprefix(TREE) for term in item.terms if term.startswith(TREE)), "")


def machine_of(item: Item) -> str:
    return next((term.removeprefix(MACHINE) for term in item.terms if term.startswith(MACHINE)), "")


def clears(passed: Check, said: LatestRun, tree: str, item: Item) -> bool:
    """Whether the pass clears the failed item. Paths count from the top of each working tree."""
    if not (failed := check_of(item)):
        return False
    run = item.state.run or LatestRun()
    if tree != tree_of(item) and not passed.covers(failed):
        failed = _moved(failed, tree_of(item), tree)
    if passed.covers(failed):
        is_assumed = passed.tool != failed.tool and (passed.is_script or failed.is_script)
        return not is_assumed or _ran_the_same(said, failed, run)
    return _has_compiled(passed, failed, run, tree)


def _moved(check: Check, old: str, new: str) -> Check:
    targets = (new + t[len(old) :] if old and is_within(t, old) else t for t in check.targets)
    return replace(check, targets=tuple(targets))


def _ran_the_same(said: LatestRun, failed: Check, run: LatestRun) -> bool:
    """Whether a script ran the failed check's tool. Assumed, unless its output shows others."""
    expected = run.runners if failed.is_script else own_runners(failed.tool, failed.kind, False)
    is_telling = said.runners and expected and failed.tool not in SILENT
    return not is_telling or not {*said.runners}.isdisjoint(expected)


def _has_compiled(passed: Check, failed: Check, run: LatestRun, tree: str) -> bool:
    """Whether the failure was only a compile error, in code that the passing run had to compile."""
    if failed.tool not in _COMPILES_FOR.get(passed.tool, ()) or not run.failures:
        return False
    if not all(map(_COMPILE_ERROR.match, run.failures)):
        return False
    if failed.tool == "go vet" and not all(line.startswith("vet: ") for line in run.failures):
        return False  # vet reported a finding, not a compile error.
    whole, broken = _any_tests(passed), replace(_any_tests(failed), tool=passed.tool)
    return whole.covers(broken) or whole.covers(_packages(broken, run, tree))


def _any_tests(check: Check) -> Check:
    filters = tuple(given for given in check.filters if given[0] not in _CHOOSES_TESTS)
    return replace(check, filters=filters, extras=tuple(e for e in check.extras if e != "-race"))


def _packages(check: Check, run: LatestRun, tree: str) -> Check:
    """The check, narrowed to the Go packages in its errors. Their paths are taken from the top."""
    files = (re.match(r"(?:vet: )?(\S+\.go):", line) for line in run.failures)
    folders = {posixpath.dirname(resolve(tree or "/", f[1])) for f in files if f}
    return (
        replace(check, targets=tuple(f"{folder}/*.go" for folder in folders)) if folders else check
    )
