import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_mem_daemon.derivation.checks import output as outputs
from agent_mem_daemon.derivation.checks.commands import check_runs
from agent_mem_daemon.derivation.checks.errors import error_lines
from agent_mem_daemon.derivation.checks.output import bounded, failure_names, with_output
from agent_mem_daemon.model.turns import Command

RUNS = Path(__file__).parents[1] / "data" / "runs"
PROJECTS = tomllib.loads((RUNS / "projects.toml").read_text())
CHECKS = [name for name in PROJECTS if name != "commit"]
PASSED, FAILED = "2 passed in 0.1s", "FAILED test_cart.py::test_total\n1 failed, 1 passed in 0.1s"


def recorded(name, colour):
    return (RUNS / f"{name}.{colour}.txt").read_text()


def read(line, output, exit_code=0):
    return check_runs(with_output(Command(line, exit_code), bounded(output)), "/home/dev/shop")


def outcomes(line, output, exit_code=0):
    return [run.outcome for run in read(line, output, exit_code)]


def piped(name, stage, output):
    [run] = read(f"{PROJECTS[name]['command']} 2>&1 | {stage}", output)
    return run


@pytest.mark.parametrize("name", CHECKS)
def test_a_real_green_run_passes_through_a_pipe(name):
    assert piped(name, "tee log", recorded(name, "green")).outcome == "passed"


@pytest.mark.parametrize("name", CHECKS)
def test_a_real_red_run_fails_through_a_pipe_and_names_what_failed(name):
    run = piped(name, "tee log", recorded(name, "red"))
    assert run.outcome == "failed"
    assert PROJECTS[name]["names"] in " ".join(run.result.failures)
    assert "\x1b" not in str(run.result)


@pytest.mark.parametrize("name", CHECKS)
def test_no_cut_of_a_real_run_gives_the_opposite_result(name):
    for colour, opposite in (("red", "passed"), ("green", "failed")):
        lines = recorded(name, colour).splitlines()
        for count in range(1, len(lines) + 2):
            for stage, kept in (
                (f"head -{count}", lines[:count]),
                (f"tail -n {count}", lines[-count:]),
            ):
                assert piped(name, stage, "\n".join(kept)).outcome != opposite, (colour, stage)


@given(st.sampled_from(CHECKS), st.data())
def test_no_grep_of_a_red_run_passes(name, data):
    lines = recorded(name, "red").splitlines()
    known = sorted(set(re.findall(r"[A-Za-z]{2,}", " ".join(lines))))
    words = data.draw(st.lists(st.sampled_from(known), min_size=1, max_size=3))
    inverted = data.draw(st.booleans())
    kept = [line for line in lines if any(word in line for word in words) != inverted]
    stage = f"grep -E{'v' * inverted} '{'|'.join(words)}'"
    assert piped(name, stage, "\n".join(kept)).outcome != "passed"


@given(st.sampled_from(CHECKS), st.randoms())
def test_no_shuffle_of_a_red_run_passes(name, random):
    lines = recorded(name, "red").splitlines()
    random.shuffle(lines)
    assert piped(name, "cat", "\n".join(lines)).outcome != "passed"


@pytest.mark.parametrize(
    ("line", "passed", "failed"),
    [
        (
            "dotnet test",
            "Passed!  - Failed:     0, Passed:     2, Skipped:     0, Total:     2",
            "  Failed Cart.Total [3 ms]\nFailed!  - Failed:     1, Passed:     1, Skipped:     0",
        ),
        (
            "swift test",
            "Executed 2 tests, with 0 failures (0 unexpected) in 0.1 (0.1) seconds",
            "Executed 2 tests, with 0 failures (0 unexpected) in 0.1 (0.1) seconds\n"
            "✘ Test run with 1 test failed after 0.001 seconds with 1 issue.",
        ),
        ("golangci-lint run", "0 issues.", "cart.go:3:1: unused (revive)\n1 issues:"),
    ],
)
def test_runners_without_a_recording(line, passed, failed):
    assert outcomes(f"{line} | cat", passed) == ["passed"]
    assert outcomes(f"{line} | cat", failed) == ["failed"]


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ('pytest > log; echo "exit=$?"', "exit=0", ["passed"]),
        ('pytest > log; echo "exit=$?"', "exit=1", ["failed"]),
        ('pytest | tail -1; echo "exit=$?"', "exit=0", ["masked"]),
        ('pytest | tail -1; echo "exit=${PIPESTATUS[0]}"', "exit=1", ["failed"]),
        ("mypy && pytest; echo $?", "0", ["passed", "passed"]),
        ("tsc && echo fine || echo broken", "fine", ["passed"]),
        ("tsc || echo broken", "broken", ["failed"]),
        ("pytest > log 2>&1; tail -2 log", FAILED, ["failed"]),
        ("pytest > /dev/null; cat old.log", PASSED, ["masked"]),
        ("pytest | tail -3; cat old.log", f"Killed\n{PASSED}", ["masked"]),
        ("tsc | head", "", ["passed"]),
        ("tsc | grep cart.ts", "", ["masked"]),
        ("go build 2>/dev/null | head", "", ["masked"]),
        ("timeout 5 tsc | head", "", ["masked"]),
        ("pytest | head", "", ["masked"]),
        ("go test ./... | grep -E 'ok|FAIL'", "ok  \tshop\t0.1s", ["passed"]),
        ("go test ./... | grep ok", "ok  \tshop\t0.1s", ["masked"]),
        ("npm test | tail", f"{PASSED}\nError: the next step broke", ["masked"]),
        ("pytest | tail", "bash: line 1: pytest: command not found", ["not_started"]),
        ("pytest | tail", "no tests ran in 0.01s", ["not_started"]),
        ("pnpm build | tail", "ERR_PNPM_RECURSIVE_RUN_NO_SCRIPT None has it", ["not_started"]),
        ("git stash && pytest | tail; git stash pop", FAILED, []),
        ("cat ci.log", FAILED, []),
        ("gh run view 7 --log | grep pytest", FAILED, []),
    ],
)
def test_what_output_shows_when_the_exit_code_is_hidden(line, output, expected):
    assert outcomes(line, output) == expected


@pytest.mark.parametrize(
    ("line", "output", "exit_code", "expected"),
    [
        ("ruff check && pytest", f"All checks passed!\n{FAILED}", 1, ["passed", "failed"]),
        ("ruff check && pytest", "Found 2 errors.", 1, ["failed"]),
        ("pytest && git push", FAILED, 1, ["failed"]),
        ("pytest && git push", f"{PASSED}\nerror: failed to push", 1, ["passed"]),
        ("pytest a | tail; pytest b | tail", f"{FAILED}\n{PASSED}", 0, ["failed", "passed"]),
        ("pytest a | tail; pytest b | tail", PASSED, 0, ["masked", "masked"]),
        (
            "tsc | tail; echo ---; eslint . | tail",
            "---\n✖ 1 problem (1 error, 0 warnings)",
            0,
            ["passed", "failed"],
        ),
        (
            "make lint test",
            f"All checks passed!\n{FAILED}\nmake: *** [Makefile:4: test] Error 1",
            2,
            ["passed", "failed"],
        ),
    ],
)
def test_several_checks_in_one_command_are_told_apart(line, output, exit_code, expected):
    assert outcomes(line, output, exit_code) == expected


def test_a_run_that_is_still_going_can_fail_but_not_pass_in_part():
    assert outcomes("go test ./...", "ok  \tshop/api\t0.1s", None) == ["masked"]
    assert outcomes("go test ./...", "--- FAIL: TestTotal (0.00s)", None) == ["failed"]


def test_a_hook_that_fails_a_commit_is_a_check():
    line = "git add . && git commit -m 'Add the cart'"
    [failed] = read(line, recorded("commit", "red"), 1)
    [passed] = read(f"{line} | tail", recorded("commit", "green"))
    assert (failed.outcome, passed.outcome) == ("failed", "passed")
    assert "ruff" in failed.result.failures[0]
    assert passed.check.covers(failed.check)
    assert passed.check.covers(read("pre-commit run --all-files", "")[0].check)
    assert read(line, "nothing to commit, working tree clean", 1) == []
    assert read(f"{line} --no-verify", recorded("commit", "green")) == []


def test_what_is_kept_is_short_and_redacted_before_it_is_cut():
    secret = "ghp_" + "a1B2c3" * 6
    lines = [f"FAILED test_cart.py::test_{n} - {'x' * 120} {secret}" for n in range(50)]
    [run] = read("pytest", "\n".join([*lines, "50 failed in 1.0s"]), 1)
    kept = "".join([run.result.summary, *run.result.failures])
    assert len(kept) < outputs.KEPT_CHARS + 20
    assert "ghp_" not in kept
    assert run.result.failures[-1] == f"and {51 - len(run.result.failures)} more"


def test_the_end_of_a_huge_output_is_read():
    assert outcomes("pytest | cat", "log line\n" * outputs.MAX_OUTPUT_CHARS + FAILED) == ["failed"]


def test_a_failure_keeps_its_name_when_lines_move_and_times_change():
    def names(output):
        return failure_names(read("npm test", output, 1)[0].result)

    before = names("a.ts(3,1): error TS2322: no\n--- FAIL: TestTotal (0.01s)")
    assert before == names("a.ts(9,4): error TS2322: no\n--- FAIL: TestTotal (2.50s)")
    assert before != names("a.ts(3,1): error TS2322: no\n--- FAIL: TestTax (0.01s)")


@pytest.mark.parametrize(
    "noise",
    [
        "/bin/bash: line 1: alias: --: not found",
        "/home/dev/.zshrc:source:12: no such file or directory: /opt/env.sh",
        "bash: cannot set terminal process group (-1): Inappropriate ioctl for device",
    ],
)
def test_what_a_shell_prints_as_it_starts_is_no_cause(noise):
    cause = "cp: cannot stat 'a.txt': No such file or directory"
    assert error_lines(f"{noise}\n{cause}", may_guess=True) == [cause]
