"""What every host must do, tried on a session that the real one wrote."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import agent_mem_daemon
from agent_mem_daemon.hosts.registry import HOSTS, host_of_client
from rig import recordings

SAMPLES = Path(__file__).parents[1] / "data" / "samples"
# Each host's sample, and where in the home folder the host would have put it.
SESSIONS = {
    "codex": ("rollout-direct-tools.jsonl", ".codex/sessions/2026/03/01/rollout-1.jsonl"),
    "claude-code": ("transcript.jsonl", ".claude/projects/shop/1.jsonl"),
    "gemini-cli": ("transcript.jsonl", ".gemini/tmp/shop/chats/session-1.jsonl"),
    "qwen-code": ("transcript.jsonl", ".qwen/projects/shop/chats/1.jsonl"),
    "opencode": ("opencode.db.sql", ".local/share/opencode/opencode.db"),
    "kimi-code": ("**/wire.jsonl", ".kimi-code/sessions/wd/session_1/agents/main/wire.jsonl"),
    "copilot-cli": ("**/events.jsonl", ".copilot/session-state/1/events.jsonl"),
}
NOT_RUN = {"cursor", "antigravity"}  # No recording exists. Each has a test file of its own.
# Those without a sample, by the name that each gave in its handshake. A recording stands in.
CLIENTS = {"kilo": "kilo", "pi": "pi", "cline": "@cline/core"}
each_host = pytest.mark.parametrize("host", sorted(HOSTS.keys() - NOT_RUN))


def place_sample(user, host, folder):
    if host in CLIENTS:
        files = recordings.load(host, "compaction").items()
        moved = {n: t.replace(f"{recordings.HOME}/code/shop", folder.as_posix()) for n, t in files}
        paths = recordings.place(moved, user.home)
        return next(path for path in paths if HOSTS[host].is_transcript(str(path)))
    [sample], path = (SAMPLES / host).glob(SESSIONS[host][0]), user.home / SESSIONS[host][1]
    text = sample.read_text("utf-8").replace("/home/dev/shop", folder.as_posix())
    path.parent.mkdir(parents=True)
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"PRAGMA journal_mode = WAL; {text}")
    else:
        path.write_text(text, "utf-8")
    if host == "gemini-cli":
        (path.parents[1] / ".project_root").write_text(str(folder))
    if host == "kimi-code":
        (path.parents[2] / "state.json").write_text(f'{{"cwd": "{folder.as_posix()}"}}')
    return path


def setup(user, *flags):
    return user.run("agent-mem", "setup", "--yes", "--no-service", *flags)


def stored_turns(user, folder):
    with user.agent(folder) as agent:
        hits = agent.call("mem_search", query="tax test fail fix rate", types=["turn"], limit=20)
        return [agent.call("mem_get", id=n) for n in sorted(hit["id"] for hit in hits["items"])]


@each_host
def test_it_is_found_wired_read_and_unwired(user, shop, host):
    path = place_sample(user, host, shop)
    assert f"Set up: {host}." in setup(user).stdout
    assert user.json("doctor")["ok"]
    assert "agent-mem-bridge" in user.run("agent-mem", "setup", "--print", host).stdout
    [project] = user.json("projects")["items"]
    assert (project["root_path"], project["hosts"]) == (str(shop), [host])
    assert project["turn_count"] >= 2 and not project["failed_check_count"]

    again = user.json("import", "--project", shop, path)  # Told by its content.
    assert (again["turns_added"], again["skipped"], again["errors"]) == (0, 0, [])
    setup(user, "--remove")
    left = (p for p in user.home.rglob("*") if p.is_file() and user.data not in p.parents)
    assert [p for p in left if b"agent-mem-bridge" in p.read_bytes()] == []


@each_host
def test_its_mcp_client_is_known_by_name(host):
    if not (client := CLIENTS.get(host)):
        handshake = (SAMPLES / host / "mcp-handshake.jsonl").read_text("utf-8")
        client = re.search(r'clientInfo\\?": ?\{\\?"name\\?": ?\\?"([^"\\]+)', handshake)[1]
    assert host_of_client(client).name == host


@pytest.mark.parametrize("host", ["opencode", "kimi-code", "copilot-cli"])
def test_exit_codes_edits_plans_and_remarks_are_read(user, shop, host):
    place_sample(user, host, shop)
    setup(user, "--host", host)
    first, second = stored_turns(user, shop)
    assert first["input_messages"] == ["Why does the tax test fail?"]
    assert first["remarks"][0] == "I will check what is still open."
    assert first["assistant_message"].startswith("The test fails")
    events = first["tool_events"] + second["tool_events"]
    assert [e["exit_code"] for e in events if e["type"] == "command"] == [3, 0]
    assert second["files"] == [f"{shop.as_posix()}/tax.py"]
    open_work = user.json("open", cwd=shop)["pending_items"]
    assert [item["summary"] for item in open_work] == ["Update the changelog"]


def test_opencode_rows_are_followed_as_they_change_and_credentials_stay_unread(user, shop):
    with closing(sqlite3.connect(place_sample(user, "opencode", shop))) as database:
        setup(user, "--host", "opencode")
        now = "strftime('%s') * 1000"
        database.executescript(f"""
            UPDATE session SET time_updated = {now}, revert = json_object('messageID', (
                SELECT max(id) FROM message WHERE data LIKE '%"role":"user"%'));
            UPDATE part SET time_updated = {now}, data = replace(data, 'The test', 'It');
        """)
        [turn] = stored_turns(user, shop)
        assert turn["assistant_message"].startswith("It fails")
        database.executescript("""
            ALTER TABLE part RENAME TO old;
            CREATE VIEW part AS SELECT id, id AS message_id, id AS session_id, time_created,
                time_updated, value AS data FROM credential;
        """)
        assert re.search("prohibited|not authorized", str(user.json("doctor")))


def test_nothing_outside_the_hosts_names_one():
    """But for Codex's `notify`, and the tool that agent-mem replaces, which are released names."""
    daemon = Path(agent_mem_daemon.__file__).parent
    files = [*daemon.rglob("*.py"), *daemon.parents[1].glob("webui/*/*/*.*")]
    naming = re.compile("|".join(f"[\"']{name}[\"']" for name in HOSTS))
    found = {
        p.name
        for p in files
        if "hosts" not in p.parts and naming.search(p.read_text("utf-8", "ignore"))
    }
    assert found == {"capturing.py", "predecessor.py", "session.py"}  # MCP has a "cursor" too.
