"""Runs that judged nothing, passes that were not seen, and failures that must not fade."""

import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest

from agent_mem_daemon.operations.call import Caller
from support.claude import Claude
from support.in_process import Memory
from support.project import START, Project, edited, ran

FAILED = "FAILED test_a.py::test_tax\n1 failed in 0.1s"


@pytest.fixture
def memory():
    with Memory.new() as memory:
        yield memory


def reasons(memory, *events):
    shop = Project(memory)
    shop.say("Fix the total", "Fixed.", edited("cart.py"), *events)
    return shop.call("mem_completion_check")["reasons"]


@pytest.mark.parametrize(
    "run",
    [
        ran(
            "ruff check kart.py",
            "E902 No such file or directory\n--> kart.py:1:1\n\nFound 1 error.",
            1,
        ),
        ran("npx tsc --exclude x", "error TS5023: Unknown compiler option '--exclude'.", 1),
        ran(
            "go test ./... | tail",
            "pattern ./...: directory prefix . has no module\nFAIL\t./... [setup failed]",
        ),
        ran("npx eslint .", "Oops! Something went wrong! :(\nESLint couldn't find a config", 2),
        ran("pnpm biome check", 'ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL  Command "biome" not found', 1),
        ran("npx vitest run --bad", "CACError: Unknown option `--bad`", 1),
        ran("timeout 9 go test ./... | tail", "ok  \tshop/cart\t0.1s"),
        ran("npx vitest run | grep passed", "Test Files  3 passed (3)\nTests  9 passed (9)"),
        ran("cargo test 2>&1 | grep 'test result'", "test result: ok. 3 passed; 0 failed"),
        ran("pytest", "", None),
        ran("cd wbe && npm test", "(eval):cd:1: no such file or directory: wbe", 1),
        ran("cd wbe && pytest", "bash: line 1: cd: wbe: No such file or directory", 1),
        ran("pytest | tail -3", "!!!!! KeyboardInterrupt !!!!!\n2 passed in 59.8s"),
        ran("pytest", "4 skipped in 0.1s"),
        ran("npx jest", "Tests:       4 skipped, 4 total"),
        ran(
            "./gradlew test --tests Kart",
            "> No tests found for given includes: [Kart]\nBUILD FAILED in 2s",
            1,
        ),
        ran("dotnet test", "MSBUILD : error MSB1003: Specify a project or solution file.", 1),
        ran("bandit -r src", "No issues identified."),
    ],
)
def test_a_run_that_shows_nothing_of_the_code_is_neither_red_nor_green(memory, run):
    assert reasons(memory, ran("mypy", "Success: no issues found"), edited("a.py"), run) == [
        "unverified_changes"
    ]


@pytest.mark.parametrize(
    "run",
    [
        ran("pytest", "ImportError while loading conftest '/a/conftest.py'.\nE  NameError: x", 4),
        ran("cargo test --no-run", "error: could not compile `cart`", 101),
        ran("pytest | tail", f"Error: No tests found\n{FAILED}"),
        ran("npm audit | tail", "3 high severity vulnerabilities"),
        ran("direnv exec . pytest", FAILED, 1),
        ran("./scripts/go.sh --fast", FAILED, 1),
        ran("ruff check . --exit-zero", "a.py:1:1: F401 unused\nFound 1 error."),
        ran("gitleaks detect", "WRN leaks found: 2", 1),
        ran("nix develop .#ci -c pytest", FAILED, 1),
        ran("vault-tool exec --env dev -- pytest", FAILED, 1),
        ran("docker run --rm -v .:/a img pytest", FAILED, 1),
    ],
)
def test_a_failure_is_red_however_it_was_run(memory, run):
    assert "verification_failed" in reasons(memory, run)


@pytest.mark.parametrize(
    ("failure", "later", "is_cleared"),
    [
        (
            "cart/a_test.go:3:1: undefined: tax\nFAIL\tshop/cart [build failed]",
            "go test ./cart -run X",
            True,
        ),
        (
            "cart/a_test.go:3:1: undefined: tax\nFAIL\tshop/cart [build failed]",
            "go test ./blog",
            False,
        ),
        (
            "cart/a_test.go:3:1: undefined: tax\nFAIL\tshop/cart [build failed]",
            "go build ./...",
            False,
        ),
        ("--- FAIL: TestTax (0.1s)\nFAIL\tshop/cart\t0.1s", "go test ./cart -run X", False),
    ],
)
def test_a_compile_error_ends_with_a_run_that_compiled_that_code(
    memory, failure, later, is_cleared
):
    found = reasons(memory, ran("go test ./...", failure, 1), edited("cart/a.go"), ran(later))
    assert ("verification_failed" not in found) == is_cleared


@pytest.mark.parametrize(
    ("failure", "later"),
    [
        (ran("./go.sh", FAILED, 1), ran("./go.sh")),
        (ran("ssh ci 'cd shop && pytest'", FAILED, 1), ran("pytest", "3 passed in 0.1s")),
        (
            ran("cargo check", "error: could not compile `cart`", 101),
            ran("cargo test", "test result: ok."),
        ),
        (ran("cat ci.log; exit 1", FAILED, 1), ran("ls")),
    ],
)
def test_these_leave_nothing_red(memory, failure, later):
    assert "verification_failed" not in reasons(memory, failure, later)


def test_a_failure_that_edits_have_outrun_is_stale_and_still_blocks(memory):
    shop = Project(memory)
    shop.say("Port it", "Ported.", ran("cd api && pytest", FAILED, 1), *[edited("a.py")] * 20)
    assert "stale after many edits: run `cd api && pytest` again" in shop.pack()
    assert "verification_failed" in shop.call("mem_completion_check")["reasons"]
    shop.say("Test the rest", "It passes.", ran("pytest web", "3 passed in 0.1s"))
    assert shop.call("mem_completion_check")["reasons"] == ["verification_stale"]


@pytest.mark.parametrize("status", ["done", "dismissed", "dropped"])
def test_a_failure_that_an_agent_settles_is_named_as_waived_until_it_passes(memory, status):
    shop = Project(memory)
    shop.say("Run the tests", "One fails.", ran("pytest", FAILED, 1))
    [failed] = shop.call("mem_completion_check")["failed_checks"]
    shop.as_agent("mem_item_update", ids=[failed["id"]], status=status)
    assert [i["id"] for i in shop.call("mem_completion_check")["waived_checks"]] == [failed["id"]]
    assert f"WAIVED by an agent #{failed['id']}" in shop.pack()
    shop.say("Run them again", "They pass.", ran("pytest", "3 passed in 0.1s"))
    assert not shop.call("mem_completion_check")["waived_checks"]


@pytest.mark.parametrize(
    ("step", "is_done"),
    [
        ("Report back to the user", True),
        ("Summarize findings", True),
        ("Report errors to Sentry", False),
    ],
)
def test_a_reply_carries_out_the_step_of_reporting(memory, step, is_done):
    plan = {"type": "plan", "steps": [{"step": step, "status": "pending"}]}
    assert (not reasons(memory, plan)) == is_done


class Machine:
    def __init__(self, memory, top):
        self.memory, self.top = memory, top
        (memory.home / "config.toml").write_text(f"[capture.hosts]\nclaude-code = '{top}/claude'\n")
        self.shop = top / "shop"
        self.git(top, "init", "-qb", "main", "shop")
        self.git(self.shop, "remote", "add", "origin", "https://git.example/shop")
        self.commit(self.shop, "tax.py")

    def git(self, folder, *arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.test"]
        subprocess.run(
            ["git", "-C", folder, *identity, *arguments], check=True, capture_output=True
        )

    def commit(self, folder, name):
        (folder / name).write_text(str(time.time()))
        self.git(folder, "add", ".")
        self.git(folder, "commit", "-qm", name)

    def session(self, folder, prompt, branch="main"):
        claude = Claude(self.top / "claude", folder, branch)
        claude.prompt(prompt)
        return claude

    def call(self, method, folder=None, **arguments):
        return self.memory.call_as(
            Caller("user", str(folder or self.shop), True), method, **arguments
        )

    def reasons(self, folder=None):
        return self.call("mem_completion_check", folder)["reasons"]


@pytest.fixture
def machine(memory, tmp_path):
    return Machine(memory, tmp_path)


@pytest.mark.parametrize(
    ("later", "is_red"), [(FAILED, False), (FAILED.replace("tax", "sum"), True)]
)
def test_a_dismissal_in_mid_turn_covers_only_what_had_failed(machine, later, is_red):
    claude = machine.session(machine.shop, "Fix the total")
    claude.run("pytest", FAILED, 1)
    [failed] = machine.call("mem_completion_check")["failed_checks"]
    machine.call("mem_item_update", ids=[failed["id"]], status="dismissed")
    claude.run("pytest", later, 1)
    assert ("verification_failed" in machine.reasons()) == is_red


@pytest.mark.parametrize("minutes", [1, 90])
def test_a_clock_that_is_set_back_does_not_reorder_runs(machine, minutes):
    claude = Claude(machine.top / "claude", machine.shop)
    claude.at = datetime.now(UTC) - timedelta(minutes=5)
    claude.prompt("Run the tests")
    claude.at += timedelta(minutes=2)
    claude.run("pytest", "3 passed in 0.1s")
    claude.reply("They pass.")
    claude.at -= timedelta(minutes=minutes)
    claude.prompt("Change the rounding")
    claude.run("pytest", FAILED, 1)
    assert "verification_failed" in machine.reasons()


def test_a_committed_deletion_is_unverified_unless_a_run_saw_it(machine):
    machine.commit(machine.shop, "cart.py")
    claude = machine.session(machine.shop, "Tidy up")
    claude.run("pytest", "3 passed in 0.1s")
    claude.reply("Tidied.")
    time.sleep(0.05)
    machine.git(machine.shop, "rm", "-q", "tax.py")
    machine.git(machine.shop, "commit", "-qm", "Tidy")
    assert machine.reasons() == ["unverified_changes"]
    claude.prompt("Test it")
    claude.run("pytest", "3 passed in 0.1s")
    claude.reply("It passes.")
    assert machine.reasons() == []


def test_a_pass_after_a_move_clears_a_failure_and_a_pass_in_a_clone_does_not(machine):
    def run(folder, *told):
        claude = machine.session(folder, "Run the tests")
        claude.run(f"cd {folder}/api && pytest", *told)
        claude.reply("Ran them.")

    clone = machine.top / "shop-2"
    machine.git(machine.top, "clone", "-q", machine.shop, clone)
    run(machine.shop, FAILED, 1)
    run(clone, "3 passed in 0.1s")
    there = machine.call("mem_completion_check", clone)
    assert there["done"] and len(there["failing_elsewhere"]) == 1
    assert machine.reasons() == ["verification_failed"]
    assert machine.call("list_projects")["count"] == 1
    moved = machine.shop.rename(machine.top / "store")
    assert machine.reasons(moved) == ["verification_failed"]
    run(moved, "3 passed in 0.1s")
    assert machine.reasons(moved) == []


def test_the_board_and_the_pack_tell_of_work_in_another_worktree(machine):
    tree = machine.top / "refunds"
    machine.git(machine.shop, "worktree", "add", "-q", tree, "-b", "refunds")
    there = machine.session(tree, "Add refunds.", "refunds")
    there.edit("order.py")
    there.run("pytest", FAILED, 1)
    there.reply("Which currency should I round in?")
    machine.session(machine.shop, "Add coupons.").edit("order.py")
    rows = machine.call("board")["items"]
    assert [
        (r["branch"], r["state"], len(r["failed_checks"]), r["shared_files"]) for r in rows
    ] == [
        ("refunds", "waiting", 1, ["order.py"]),
        ("main", "working", 0, ["order.py"]),
    ]
    assert (
        '"Add refunds." (waiting); both changed order.py'
        in machine.call("mem_context_pack")["text"]
    )
    assert "verification_failed" not in machine.reasons()
    assert [line["folder"] for line in machine.call("unfinished_elsewhere")["items"]] == [str(tree)]


def test_work_is_found_in_a_worktree_that_has_moved(machine):
    machine.git(machine.shop, "worktree", "add", "-q", machine.top / "old", "-b", "refunds")
    machine.session(machine.top / "old", "Add refunds.", "refunds").reply("In which currency?")
    assert machine.call("board")["count"] == 1
    machine.git(machine.shop, "worktree", "move", machine.top / "old", new := machine.top / "new")
    assert [line["folder"] for line in machine.call("unfinished_elsewhere")["items"]] == [str(new)]


def test_a_clone_is_known_whatever_its_remotes_name_and_port(machine):
    machine.session(machine.shop, "Add refunds.").reply("Added.")
    machine.call("log")
    machine.git(machine.top, "clone", "-qo", "upstream", machine.shop, clone := machine.top / "b")
    machine.git(clone, "remote", "set-url", "upstream", "ssh://git@git.example:2222/shop.git")
    assert machine.call("log", clone)["count"] == 1


def test_a_key_in_another_letter_case_is_the_same_project(memory):
    Project(memory, "Shop").say("Add refunds")
    Project(memory, "shop").say("Add coupons", session="b")
    assert [p["turn_count"] for p in memory.call("list_projects")["items"]] == [2]


def test_work_on_an_unknown_branch_gives_way_on_the_board_to_later_work_in_its_folder(user, shop):
    user.say(shop, "Paint the fence", ago=timedelta(days=3), session_id="a")
    user.say(shop, "Oil the gate", session_id="b")
    assert [line["request"] for line in user.json("board")["items"]] == ["Oil the gate"]


@pytest.mark.parametrize("command", ["./go.sh", "pytest"])
def test_a_pass_that_ran_before_a_failure_does_not_end_it_by_being_folded_later(memory, command):
    shop, start = Project(memory), int(START.timestamp() * 1000)
    shop.say("Fix it", "Tried.", ran(command, FAILED, 1) | {"at": start + 300_000})
    passed = ran(command, "3 passed in 0.1s") | {"at": start + 90_000}
    shop.say("Look at it", "Fine.", passed, session="beside")
    assert "verification_failed" in shop.call("mem_completion_check")["reasons"]
