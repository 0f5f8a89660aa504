from itertools import count

import pytest

from agent_mem_daemon.derivation.evidence import PASSES_KEPT, track
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.model.ledger import Event, Ledger
from agent_mem_daemon.model.turns import Command, Edit, Turn


class Project:
    def __init__(self):
        self.ids = {}
        self.ledger = Ledger(self.identify, dormant_days=7)
        self.seqs = count(1)

    def identify(self, span, kind):
        assert (span, kind) not in self.ids
        return self.ids.setdefault((span, kind), len(self.ids) + 1)

    def begin(self, at, branch="main"):
        seq = next(self.seqs)
        self.ledger.begin(Event(id=seq, seq=seq, day=0, at=at or seq * 1000, branch=branch))
        return self.ledger.event.at

    def turn(self, *events, at=None, branch="main", cwd="/home/dev/shop"):
        at = self.begin(at, branch)
        turn = Turn(
            runtime="codex", session="s", turn="t", started_at=at, active_at=at, events=[*events]
        )
        turn.cwd = cwd
        track(TurnContext(self.ledger, turn))
        return turn

    def dismiss_failures(self, at=None):
        self.begin(at)
        for item in self.ledger.open("failed_check"):
            self.ledger.update(item, "act", status="dismissed")

    def obstacles(self):
        return [item.summary for item in self.ledger.open("failed_check", "unverified_edit")]


@pytest.fixture
def project():
    return Project()


def test_a_failure_is_one_item_until_a_run_that_covers_it_passes(project):
    turn = project.turn(Command("ls", 0), Command("cd . && pytest tests/api 2>&1", 1))
    project.turn(Command("uv run pytest -q tests/api", 2), Command("pytest tests/api/a.py", 0))
    project.turn(Command("pytest | tail", 0), Command("pytest", None), Command("mypy", 0))
    (item,) = project.ledger.open("failed_check")
    assert item.summary == "`pytest tests/api` failed (exit 1)"
    assert (item.author, item.basis, item.state.seq) == ("agent", "observed", 2)
    assert turn.text("activity")[item.span.start : item.span.end] == "pytest tests/api"
    project.turn(Command("pytest", 0))
    assert item.state.status == "done"


def test_each_check_of_a_failed_chain_must_pass(project):
    project.turn(Command("make lint test", 2))
    assert project.obstacles() == [
        "`make lint test` (lint) is part of a command that failed (exit 2)",
        "`make lint test` (test) is part of a command that failed (exit 2)",
    ]
    project.turn(Command("make test", 0))
    assert len(project.obstacles()) == 1
    project.turn(Command("make lint", 0))
    assert project.obstacles() == []


@pytest.mark.parametrize(("mistake", "exit_code"), [("pytest", 127), ("python -m pytest", 1)])
def test_finding_the_working_spelling_leaves_no_failure(project, mistake, exit_code):
    project.turn(Command(mistake, exit_code), Command("uv run pytest", 0))
    assert project.obstacles() == []


def test_a_check_is_the_same_wherever_it_is_started_from(project):
    project.turn(Command("cd web && npm test", 1), cwd="C:\\dev\\shop")
    assert project.obstacles() == ["`npm test` in web failed (exit 1)"]
    project.turn(Command("npm test", 0), cwd="c:/dev/shop/web")
    assert project.obstacles() == []


def test_branches_are_kept_apart(project):
    project.turn(Command("pytest", 1), Edit("cart.py"), branch="fix")
    project.turn(Command("pytest", 0))
    assert len(project.obstacles()) == 2
    project.turn(Command("pytest", 0), branch=None)
    assert project.obstacles() == []


def test_a_dismissed_failure_returns_only_by_failing_again(project):
    project.turn(Command("pytest", 1), at=100)
    project.dismiss_failures(at=200)
    project.turn(Command("pytest", 1, at=150), at=140)
    assert project.obstacles() == []
    project.turn(Command("pytest", 1), at=300)
    assert project.obstacles() == ["`pytest` failed (exit 1)"]


@pytest.mark.parametrize(
    ("command", "verifies"),
    [
        (Command("pytest", 0), True),
        (Command("pytest 2>&1 | tail", 0), False),
        (Command("pytest", 1), False),
        (Command("pytest", None), False),
        (Command("git diff", 0), False),
        (Command("python /tmp/test_idea.py", 0), False),
    ],
)
@pytest.mark.parametrize("same_turn", [True, False])
def test_what_verifies_an_edit(project, command, verifies, same_turn):
    project.turn(Command("pytest", 0), Edit("cart.py"), *[command] * same_turn)
    project.turn(*[command] * (not same_turn))
    summaries = [item.summary for item in project.ledger.open("unverified_edit")]
    assert summaries == (
        [] if verifies else ["`cart.py` was edited, and no check has passed since"]
    )


@pytest.mark.parametrize(
    ("path", "is_code"),
    [
        ("/home/dev/shop/api/cart.py", True),
        ("../web/app.ts", True),
        ("CMakeLists.txt", True),
        (".claude/worktrees/fix/cart.py", True),
        ("docs/guide.md", False),
        ("LICENSE", False),
        (".gitignore", False),
        (".claude/settings.json", False),
        ("/tmp/idea.py", False),
        ("/home/dev/.tool/worktrees/a1/api/cart.py", True),
        ("/home/dev/.tool/worktrees/a1/blog/post.py", False),
        ("/home/dev/other/cart.py", False),
        ("~/.codex/config.toml", False),
    ],
)
def test_only_edits_to_the_projects_code_need_a_check(project, path, is_code):
    project.turn(Edit(path), cwd="/home/dev/shop/api")
    project.turn(Edit(path), cwd="/home/dev/shop/api")
    assert len(project.obstacles()) == is_code


def test_a_sub_agents_work_is_placed_by_its_own_times(project):
    project.turn(Command("pytest", 0, at=190), at=100)
    project.turn(Edit("cart.py", at=120), Command("pytest tests/a.py", 1, at=130), at=110)
    assert project.obstacles() == []
    project.turn(Edit("cart.py", at=280), Command("pytest", 1, at=290), at=200)
    project.turn(Command("pytest", 0, at=220), at=210)
    assert len(project.obstacles()) == 2


def test_a_run_that_started_before_an_edit_does_not_verify_it(project):
    project.turn(Edit("cart.py", at=120), Command("pytest", 0, at=110), at=100)
    assert len(project.obstacles()) == 1


def test_passes_do_not_pile_up(project):
    project.turn(Command("pytest", 0), Command("pytest -q", 0))
    assert len(project.ledger.open("passed_check")) == 1
    project.turn(*(Command(f"pytest -k case{n}", 0) for n in range(200)))
    assert len(project.ledger.open("passed_check")) == PASSES_KEPT
