import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest


def is_stored(user, word):
    return word.encode() in user.stored_bytes().lower()


def test_an_item_goes_with_its_echoes_from_every_file(user, shop):
    events = [
        user.event(shop, "word " * 500, "Pending: call the zanzibar office\nPending: oil the gate"),
        user.event(
            shop,
            "Did you Call the\nZanzibar office?",
            "No.",
            tool_events=[{"type": "command", "command": "echo call the zanzibar office"}],
        ),
        user.event(user.project("blog"), "Why call the zanzibar office?"),
    ]
    user.ingest(*events)
    user.json("note", "Remember to call the zanzibar office today", cwd=shop)
    item = next(
        i["id"] for i in user.json("open", cwd=shop)["pending_items"] if "zanzibar" in i["summary"]
    )
    user.json("mark", "open", str(item), "--reason", "zanzibar is waiting")
    user.json("snapshot", "create", "before", cwd=shop)
    user.json("sync-doc", cwd=shop)
    user.run("agent-mem", "export", old_export := user.home / "old.jsonl")
    (user.data / "backups").mkdir()
    (user.data / "backups" / "schema-001.db").write_bytes(old_export.read_bytes())

    assert "transcripts" in user.json("forget", str(item), "--yes")["note"]
    assert not is_stored(user, "zanzibar") and "zanzibar" not in (shop / "AGENTS.md").read_text()

    user.ingest(*events)
    user.json("import", old_export)
    user.json(
        "snapshot",
        "restore",
        str(user.json("snapshot", "list", cwd=shop)["items"][0]["id"]),
        cwd=shop,
    )
    user.json("rebuild")
    assert not is_stored(user, "zanzibar")
    assert [i["summary"] for i in user.json("open", cwd=shop)["pending_items"]] == ["oil the gate"]


def test_a_turn_that_is_still_growing_does_not_bring_it_back(user, shop):
    turn = user.say(shop, "Pending: call the zanzibar office", "")
    user.json("forget", str(user.json("open", cwd=shop)["pending_items"][0]["id"]), "--yes")
    user.ingest(
        {**turn, "assistant_message": "I will call the zanzibar office.\nPending: oil the gate"}
    )
    assert not is_stored(user, "zanzibar") and is_stored(user, "oil the gate")


def test_an_agent_erases_nothing_in_another_project(user, shop):
    blog = user.project("blog")
    user.say(blog, "Why call the zanzibar office?")
    with user.agent(shop, "--profile", "full") as agent:
        agent.call(
            "mem_forget", ids=[agent.call("mem_note_create", text="call the zanzibar office")["id"]]
        )
        assert agent.call("mem_search", query="zanzibar")["items"] == []
    assert user.json("search", "zanzibar", cwd=blog)["count"] == 1


@pytest.mark.parametrize(
    ("scope", "gone"),
    [
        (["--session", "old"], {"aardvark"}),
        (["--project", "shop"], {"aardvark", "buffalo"}),
        (["--before", "YESTERDAY", "--include-open"], {"aardvark", "cheetah"}),
        (["--before", "YESTERDAY", "--project", "blog"], {"cheetah"}),
    ],
)
def test_a_session_a_project_or_old_history(user, shop, scope, gone):
    events = [
        user.event(
            shop, reply="Pending: feed the aardvark", session_id="old", ago=timedelta(days=3)
        ),
        user.event(shop, reply="Pending: feed the buffalo"),
        user.event(user.project("blog"), reply="Decision: adopt a cheetah", ago=timedelta(days=3)),
    ]
    user.ingest(*events)
    yesterday = user.event(shop, ago=timedelta(days=1))["timestamp"][:10]
    user.json(
        "forget", *(yesterday if word == "YESTERDAY" else word for word in scope), "--yes", cwd=shop
    )
    user.ingest(*events)
    assert {
        word for word in ("aardvark", "buffalo", "cheetah") if not is_stored(user, word)
    } == gone
    user.say(shop, reply="Pending: oil the gate")
    assert user.json("open", cwd=shop)["pending_items"][0]["summary"] == "oil the gate"


def test_nothing_is_erased_without_consent(user, shop):
    user.say(shop, reply="Pending: feed the aardvark")
    done = user.run("agent-mem", "forget", "--project", "shop", check=False)
    assert done.returncode == 2 and "--yes" in done.stderr and is_stored(user, "aardvark")


@pytest.mark.parametrize(
    "scope",
    [
        ["--project", "shop", "--session", ""],
        ["--project", "shop", "--before", ""],
        ["--project", "", "--before", "2999-01-01", "--include-open"],
    ],
)
def test_an_empty_option_does_not_widen_what_is_erased(user, shop, scope):
    user.say(shop, reply="Pending: feed the aardvark")
    done = user.run("agent-mem", "forget", *scope, "--yes", check=False)
    assert done.returncode == 2 and "is empty" in done.stderr and is_stored(user, "aardvark")


def test_an_id_that_fits_two_sessions_erases_neither(user, shop):
    user.say(shop, reply="Pending: feed the aardvark")
    ours = user.json("sessions", cwd=shop)["items"][0]["session_id"]
    user.say(shop, reply="Pending: feed the buffalo", session_id=str(ours))
    done = user.run("agent-mem", "forget", "--session", ours, "--yes", cwd=shop, check=False)
    assert done.returncode == 2 and f"'#{ours}'" in done.stderr
    user.json("forget", "--session", f"#{ours}", "--yes", cwd=shop)
    assert not is_stored(user, "aardvark") and is_stored(user, "buffalo")


def test_ids_are_never_reused(user, shop):
    first = user.json("note", "a first fact", cwd=shop)["id"]
    user.json("forget", str(first), "--yes")
    user.run("agent-mem-daemon", "restart")
    assert user.json("note", "a second fact", cwd=shop)["id"] > first


def test_an_outside_reader_is_reported_rather_than_ignored(user, shop):
    note = user.json("note", "call the zanzibar office", cwd=shop)["id"]
    with closing(sqlite3.connect(user.data / "memory.db")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM acts").fetchall()
        done = user.run("agent-mem", "forget", note, "--yes", "--json", check=False)
        assert "another program" in done.stderr
    assert "zanzibar" not in json.dumps(user.json("search", "zanzibar", cwd=shop))


def test_a_later_reply_cannot_bring_it_back_in_another_case_or_over_two_lines(user, shop):
    turn = user.say(shop, "Pending: call the zanzibar office", "")
    user.json("forget", str(user.json("open", cwd=shop)["pending_items"][0]["id"]), "--yes")
    user.ingest({**turn, "assistant_message": "Call the\nZanzibar office? Yes, after lunch."})
    assert not is_stored(user, "zanzibar") and is_stored(user, "after lunch")


def test_a_worktrees_document_is_refreshed_too(user, shop):
    user.git(shop, "commit", "-qm", "first", "--allow-empty")
    user.git(shop, "worktree", "add", "-q", "-b", "fix", tree := user.home / "tree")
    note = user.json("note", "Never call the zanzibar office", "--type", "constraint", cwd=tree)
    user.say(tree, "word " * 500)
    user.json("sync-doc", cwd=tree)
    assert "zanzibar" in (tree / "AGENTS.md").read_text()
    user.json("forget", str(note["id"]), "--yes")
    assert "zanzibar" not in (tree / "AGENTS.md").read_text()


def test_a_forgotten_project_leaves_no_name_and_its_history_stays_out(user, shop):
    secret = user.project("zanzibar")
    user.git(secret, "commit", "-qm", "first", "--allow-empty")
    commit = user.git(secret, "rev-parse", "HEAD").strip()
    turns = [user.say(secret, "plan the merger"), user.event(secret, "an older turn")]
    user.say(shop, "oil the gate")
    with user.agent(user.home, "--profile", "full") as agent:
        agent.call(
            "mem_inheritance_add",
            project_key="shop",
            source_project_key="zanzibar",
            mode="combined",
        )
    user.json("forget", "--project", "zanzibar", "--yes")
    exported = user.run("agent-mem", "export").stdout
    for name in ("zanzibar", commit):
        assert not is_stored(user, name) and name not in exported
    user.ingest(*turns)
    assert not is_stored(user, "merger") and not is_stored(user, "older turn")
    user.say(secret, "a fresh start")
    assert user.json("search", "fresh", cwd=secret)["count"] == 1


def turn_with(user, folder, word):
    hits = user.json("search", word, cwd=folder)["items"]
    return str(next(hit["id"] for hit in hits if hit["type"] == "turn"))


def test_a_rewording_goes_with_its_turn(user, shop):
    user.say(shop, "about the quokka", "Pending: call the zanzibar office")
    [item] = user.json("open", cwd=shop)["pending_items"]
    with user.agent(shop) as agent:
        agent.call("mem_note_create", text="phone the zanzibar office", supersedes=item["id"])
    user.json("forget", turn_with(user, shop, "quokka"), "--yes")
    assert not is_stored(user, "zanzibar")


def test_work_that_a_forgotten_turn_finished_stays_finished(user, shop):
    user.say(shop, reply="Pending: paint the fence\nPending: oil the gate")
    user.say(shop, "about the quokka", "Done: paint the fence")
    user.json("forget", turn_with(user, shop, "quokka"), "--yes")
    user.json("rebuild")
    assert [i["summary"] for i in user.json("open", cwd=shop)["pending_items"]] == ["oil the gate"]
