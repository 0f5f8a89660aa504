"""Work and checks follow the code through what people do with git."""

import os
import re
import sys
import time

import pytest

RED = {"type": "command", "command": "pytest", "exit_code": 1}
GREEN = {**RED, "exit_code": 0}


@pytest.fixture
def new_git(user):
    if folder := os.environ.get("AGENT_MEM_TEST_GIT"):
        user.env["PATH"] = folder + os.pathsep + user.env["PATH"]
    version = [*map(int, re.findall(r"\d+", user.git(user.home, "version"))[:2])]
    if version < [2, 48]:
        pytest.skip("needs git 2.48, on PATH or in AGENT_MEM_TEST_GIT")


@pytest.fixture
def shop(user, shop):
    commit(user, shop, "total = 1\n")
    return shop


def commit(user, folder, text):
    (folder / "cart.py").write_text(text)
    user.git(folder, "add", "cart.py")
    user.git(folder, "commit", "-qm", text)


def reasons(user, folder):
    return user.json("check", cwd=folder)["reasons"]


def pending(user, folder):
    return [item["summary"] for item in user.json("open", cwd=folder)["pending_items"]]


def test_a_failure_follows_a_new_branch_and_a_pass_follows_its_merge(user, shop):
    user.say(shop, tool_events=[RED])
    user.git(shop, "checkout", "-qb", "fix")
    assert reasons(user, shop) == ["verification_failed"]
    commit(user, shop, "total = 2\n")
    user.say(shop, tool_events=[GREEN])
    assert reasons(user, shop) == []
    user.git(shop, "checkout", "-q", "main")
    assert "verification_failed" in reasons(user, shop)
    user.git(shop, "merge", "fix")
    assert "verification_failed" not in reasons(user, shop)


def test_a_failure_follows_a_renamed_branch(user, shop):
    user.say(shop, tool_events=[RED])
    user.git(shop, "branch", "-m", "trunk")
    assert reasons(user, shop) == ["verification_failed"]


def test_a_failure_stays_on_a_branch_that_was_left(user, shop):
    user.git(shop, "checkout", "-qb", "idea")
    commit(user, shop, "total = 2\n")
    user.say(shop, tool_events=[RED])
    user.git(shop, "checkout", "-q", "main")
    assert reasons(user, shop) == []


def test_any_change_to_the_tree_is_an_edit_and_a_commit_alone_is_none(user, shop):
    (shop / "cart.py").write_text("total = 2\n")
    user.say(shop, tool_events=[GREEN])
    user.git(shop, "commit", "-qam", "Fix the total")
    (shop / "README.md").write_text("Words only.\n")
    assert reasons(user, shop) == []
    time.sleep(0.05)
    (shop / "cart.py").write_text("total = 3\n")
    assert reasons(user, shop) == ["unverified_changes"]
    user.git(shop, "commit", "-qam", "Change it again")
    assert reasons(user, shop) == ["unverified_changes"]
    user.say(shop, tool_events=[GREEN])
    assert reasons(user, shop) == []


def test_the_pack_tells_what_is_uncommitted_and_unpushed(user, shop):
    clone = shop.with_name("clone")
    user.git(user.home, "clone", "-q", shop, clone)
    commit(user, clone, "total = 2\n")
    (clone / "tax.py").write_text("")
    user.say(clone, "Add tax.")
    assert "Git: 1 commit not pushed. Uncommitted: tax.py" in user.json("pack", cwd=clone)["text"]


def test_a_reftable_repository_has_branches_like_any_other(user, new_git):
    shop = user.home / "shop"
    user.git(user.home, "init", "-q", "-b", "main", "--ref-format=reftable", shop)
    commit(user, shop, "total = 1\n")
    user.git(shop, "checkout", "-qb", "tax")
    commit(user, shop, "total = 2\n")
    user.say(shop, "Pending: round the tax")
    assert pending(user, shop) == ["round the tax"]
    user.git(shop, "checkout", "-q", "main")
    assert pending(user, shop) == []


def test_a_branch_keeps_its_work_during_a_rebase_conflict(user, shop):
    user.git(shop, "branch", "tax")
    commit(user, shop, "total = 2\n")
    user.git(shop, "checkout", "-q", "tax")
    commit(user, shop, "total = 3\n")
    user.say(shop, "Pending: round the tax")
    with pytest.raises(AssertionError, match="CONFLICT"):
        user.git(shop, "rebase", "main")
    assert pending(user, shop) == ["round the tax"]
    assert "A rebase is in progress" in user.json("pack", cwd=shop)["text"]


def test_a_fetched_branch_counts_once_it_is_merged(user, shop):
    user.git(shop, "checkout", "-qb", "tax")
    commit(user, shop, "total = 2\n")
    user.git(shop, "checkout", "-q", "main")
    clone = shop.with_name("clone")
    user.git(user.home, "clone", "-q", shop, clone)
    user.git(clone, "checkout", "-q", "tax")
    user.say(clone, "Pending: round the tax")
    user.git(clone, "checkout", "-q", "main")
    assert pending(user, clone) == []
    user.git(clone, "merge", "origin/tax")
    assert pending(user, clone) == ["round the tax"]


@pytest.mark.parametrize("flags", [(), ("--relative-paths",)])
def test_a_first_note_in_a_worktree_stays_there(user, new_git, shop, flags):
    tree = shop.with_name("tax")
    user.git(shop, "worktree", "add", "-q", *flags, tree)
    with user.agent(tree) as agent:
        agent.call("mem_note_create", text="round the tax", type="pending_item")
    assert (pending(user, tree), pending(user, shop)) == (["round the tax"], [])


@pytest.mark.skipif(sys.platform == "win32" or os.getuid(), reason="needs root, to give it away")
def test_a_repository_that_git_does_not_trust_is_explained(user, shop):
    user.say(shop, "Pending: round the tax")
    for path in (shop, shop / ".git"):
        os.chown(path, 12345, -1)
    assert "safe.directory" in user.json("pack", cwd=shop)["text"]
    assert pending(user, shop) == ["round the tax"]
