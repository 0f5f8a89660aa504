"""Sessions that are kept elsewhere, moved or repeated, and the project that they land in."""

import sqlite3
import sys

import pytest

from agent_mem_daemon.store.connection import connect
from agent_mem_protocol.errors import Unavailable
from readers.feeding import chained, timed
from support.platforms import posix_only

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def write(path, lines, joint=b"\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = joint.join(lines) + b"\n"
    path.write_bytes(zstd.compress(content) if path.suffix == ".zst" else content)


def claude(folder, *texts, session="s", **fields):
    """Prompts and replies in turn."""
    kinds = ("user", "assistant")
    records = ({"type": kinds[n % 2], "message": {"content": t}} for n, t in enumerate(texts))
    return chained(records, sessionId=session, cwd=str(folder), **fields)


def codex(folder, *prompts, thread="thread", **header):
    records = [{"type": "session_meta", "payload": {"id": thread, "cwd": str(folder), **header}}]
    for prompt in prompts:
        events = (
            {"type": "task_started", "turn_id": prompt},
            {"type": "user_message", "message": prompt},
            {"type": "task_complete", "last_agent_message": "Noted."},
        )
        records += ({"type": "event_msg", "payload": event} for event in events)
    return timed(records)


def prompts(user):
    return sorted(user.stored_prompts())


@pytest.mark.parametrize(
    "name", ["archived_sessions/rollout-1.jsonl", "sessions/rollout-1.jsonl.zst"]
)
def test_an_archived_or_compressed_session_is_read(user, shop, name):
    write(user.home / ".codex" / name, codex(shop, "One"))
    user.set_up("--host", "codex")
    assert prompts(user) == ["One"]


@posix_only
def test_a_linked_folder_is_followed_but_not_in_circles(user, shop):
    write(user.home / "shared" / "1.jsonl", claude(shop, "One", "1"))
    root = user.home / ".claude" / "projects"
    root.mkdir(parents=True)
    (root / "shop").symlink_to(user.home / "shared")
    (user.home / "shared" / "back").symlink_to(root)
    user.set_up("--host", "claude-code")
    assert prompts(user) == ["One"]


@pytest.mark.processes
def test_a_second_profile_is_read_beside_the_first(user, shop):
    user.set_up("--host", "claude-code")
    user.env["CLAUDE_CONFIG_DIR"] = str(user.home / ".work")
    user.set_up("--host", "claude-code")
    write(user.home / ".claude/projects/shop/1.jsonl", claude(shop, "One", "1", uuid="1")[:1])
    write(user.home / ".work/projects/shop/2.jsonl", claude(shop, "Two", session="t"))
    assert prompts(user) == ["One", "Two"]


def test_a_sandboxed_or_configured_folder_is_read(user):
    (user.home / ".cache/.gemini/tmp").mkdir(parents=True)
    write(user.home / ".qwen/settings.json", [b'{"advanced": {"runtimeOutputDir": "~/runs"}}'])
    assert (
        f"read    {user.home / '.cache/.gemini/tmp'}" in user.set_up("--host", "gemini-cli").stdout
    )
    assert f"read    {user.home / 'runs/projects'}" in user.set_up("--host", "qwen-code").stdout


def test_records_on_one_line_are_all_read(user, shop):
    lines = claude(shop, "One", "1", "Two", "2")
    write(user.home / "1.jsonl", [lines[0], lines[1] + lines[2], lines[3]])
    assert user.json("import", user.home / "1.jsonl")["skipped"] == 0
    assert prompts(user) == ["One", "Two"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_session_that_moved_mid_turn_is_one_turn_in_its_latest_form(user, shop, order):
    write(user.home / "1.jsonl", claude(shop, "Fix it"))
    write(user.home / "2.jsonl", claude(shop, "Fix it", "Fixed the total.", session="moved"))
    for name in ("1.jsonl", "2.jsonl")[::order]:
        user.json("import", user.home / name)
    assert prompts(user) == ["Fix it"]
    assert "Fixed the total." in user.json("pack", cwd=shop)["text"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_reverted_turn_stays_out_whichever_file_is_read_last(user, shop, order):
    old, folder = codex(shop, "One", "Undone"), user.home / "sessions"
    base = {"thread_id": "thread", "end_byte_offset": sum(len(line) + 1 for line in old[:4])}
    write(folder / "01" / "rollout-1-thread.jsonl", old)
    write(folder / "02" / "rollout-2-thread_2.jsonl", codex(shop, "Two", history_base=base))
    for day in ("01", "02")[::order]:
        user.json("import", folder / day)
    assert prompts(user) == ["One", "Two"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_removed_worktree_belongs_to_its_repository(user, shop, order):
    user.git(shop, "commit", "--allow-empty", "-qm", "Start")
    user.git(shop, "remote", "add", "origin", "git@example.org:acme/shop.git")
    git = {"repository_url": "https://example.org/acme/shop"}
    write(user.home / "1.jsonl", codex(user.home / "gone" / "tree", "One", git=git))
    write(user.home / "2.jsonl", codex(shop, "Two", thread="other", git=git))
    for name in ("1.jsonl", "2.jsonl")[::order]:
        user.json("import", user.home / name)
    [project] = user.json("projects")["items"]
    assert (project["project_key"], project["root_path"], project["turn_count"]) == (
        "shop",
        str(shop),
        2,
    )


def test_a_cd_into_another_repository_does_not_move_the_session(user, shop):
    inner = user.project("shop/vendor/lib")
    lines = [*claude(shop, "One", "1"), *claude(inner, "One", "1", "Two", "2")[2:]]
    write(user.home / "1.jsonl", lines)
    user.json("import", user.home / "1.jsonl")
    assert [(p["project_key"], p["turn_count"]) for p in user.json("projects")["items"]] == [
        ("shop", 2)
    ]


def test_too_old_an_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Unavailable, match=r"needs 3\.35"):
        connect(tmp_path)
