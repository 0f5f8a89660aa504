"""Status, storms, telemetry and logs."""

import json
import logging
from datetime import UTC, datetime

import msgspec
import pytest

from agent_mem_daemon import clock
from agent_mem_daemon.operations import activity
from agent_mem_daemon.server import logs
from agent_mem_protocol.hello import Handshake, Hello
from bench import faults
from daemon.harness import Transcript, daemon_log, health, kill_daemon, stop_daemon
from support.platforms import linux_only
from support.waiting import wait_for

pytestmark = pytest.mark.processes

REFERENCE_FIELDS = """pid ppid db_path protocol connection_model server_version profile read_only
response_mode lazy_initialized cache_ttl_seconds cache_hits cache_misses same_db_process_count
spawn_storm_warning telemetry_mode started_at uptime_seconds requests_count last_request_ts
last_request_method last_tool_name idle_seconds idle_timeout_seconds exit_reason"""


def test_runtime_health_has_the_reference_fields_and_they_are_true(user, shop):
    user.say(shop, "Add refunds")
    with user.agent(shop, "--profile", "minimal", "--read-only", name="gemini-cli-mcp") as agent:
        for _ in range(3):
            agent.call("mem_context_pack")
        report = agent.call("mem_health_runtime")
    assert report.keys() >= set(REFERENCE_FIELDS.split())
    assert (report["cache_hits"], report["cache_misses"], report["requests_count"]) == (2, 1, 5)
    (peer,) = report["connections"]
    assert (peer["host"], peer["profile"], peer["read_only"]) == ("gemini-cli", "minimal", True)
    assert peer["last_heartbeat"] >= peer["started_at"]
    assert "cwd" not in peer  # Other projects' folders are not for an agent to see.


@linux_only
def test_200_bridges_raise_the_warning_and_leave_nothing_behind(user):
    report = faults.storm_run(user, 200)
    assert report["ok"], report
    assert "Spawn storm: codex started" in user.run("agent-mem-daemon", "status").stdout
    assert daemon_log(user).count("spawn storm: codex") == 1


def test_bridges_that_pile_up_slowly_are_a_storm_and_those_that_return_are_not(monkeypatch):
    def connect(client):
        resume = Handshake("2025-11-25", client)
        record.connected(activity.Peer(Hello("1", "", 1, "id", 1, "mcp", resume=resume)))

    record = activity.Activity()
    for _ in range(activity.STORM_ALIVE - 1):
        connect("qwen-cli-mcp-client")
        connect("claude-code")
    assert not record.report(with_folders=False).spawn_storm_warning
    later = clock.now() + clock.DAY
    monkeypatch.setattr(clock, "now", lambda: later)
    connect("qwen-cli-mcp-client")
    storms = msgspec.to_builtins(record.report(with_folders=False).spawn_storms)
    assert storms == [{"host": "qwen-code", "started_last_minute": 0, "alive": 50}]


@pytest.mark.parametrize("mode", ["off", "summary", "debug"])
def test_telemetry_records_what_its_mode_says_and_nobodys_words(user, shop, mode):
    user.configure("" if mode == "off" else f"[daemon]\ntelemetry = '{mode}'\n")
    with user.agent(shop) as agent:
        agent.call("mem_note_create", text="The quokka is secret")
        agent.refusal("mem_search", query="quokka", project_key="quokka")
        agent.request("tools/call", name="quokka")
        agent.request("quokka")
        agent.send(b"{quokka")
        agent.receive()
    stop_daemon(user)
    written = "".join(path.read_text() for path in (user.data / "logs").iterdir())
    assert "quokka" not in written and "shop" not in written
    path = user.data / logs.TELEMETRY_FILE
    lines = path.read_text().splitlines() if path.exists() else []
    summary = {"process_start", "initialize", "tool_call", "disconnect", "process_exit"}
    expected = {"off": set(), "summary": summary, "debug": summary | {"connect", "request"}}
    assert {json.loads(line)["event"] for line in lines} == expected[mode]


def test_logs_and_telemetry_are_bounded(tmp_path):
    handler = logs._handler(tmp_path / logs.TELEMETRY_FILE, "%(message)s")
    for _ in range(500):
        handler.handle(logging.makeLogRecord({"msg": "x" * 10_000}))
    handler.close()
    sizes = [path.stat().st_size for path in (tmp_path / "logs").iterdir()]
    assert len(sizes) == 2 and max(sizes) <= 1_000_000


def test_status_and_packs_tell_how_fresh_capture_is(user, shop):
    transcript, today = Transcript(user, shop), datetime.now(UTC).date().isoformat()
    with user.agent(shop) as agent:
        assert health(user)["capture"]["qwen-code"]["last_capture"] is None
        transcript.say("Add refunds")
        pack = agent.call("mem_context_pack")
        assert pack["stats"]["last_captured_turn_at"][:10] >= today
        assert pack["stats"]["last_captured_turn_at"][:10] in pack["text"]
        kill_daemon(user)
        agent.request("ping")
        report = user.status()
    assert report["capture"]["qwen-code"]["last_capture"] >= today
    assert report["capture"]["codex"]["last_capture"] is None
    assert report["spool_depth"] == 0


def test_a_changed_format_shows_in_status_and_in_the_pack(user, shop):
    transcript = Transcript(user, shop)
    with user.agent(shop) as agent:
        agent.call("mem_context_pack")
        transcript.append(b'{"kind": "utterance", "v": 9, "body": "Add refunds"}\n' * 6)
        wait_for(lambda: health(user)["capture"]["qwen-code"]["unreadable_files"])
        assert "Cannot read recent qwen-code" in agent.call("mem_context_pack")["text"]
        assert "6 skipped, 1 unreadable files" in user.run("agent-mem-daemon", "status").stdout
        transcript.path.write_bytes(transcript.turn("Add refunds"))
        assert "Cannot read" not in agent.call("mem_context_pack")["text"]
