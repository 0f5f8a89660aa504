"""The opt-in hooks, as a host calls them. tests/hosts/test_real_hosts.py has the hosts do so."""

import json
import os
import signal
import sys

import pytest

from agent_mem_daemon.hosts.registry import HOSTS
from support.platforms import posix_only

RED = {"type": "command", "command": "pytest", "exit_code": 1}
EDIT = {"type": "edit", "path": "cart.py"}
# The real hook gives up within a second, which a busy machine can take to answer.
PATIENT_BRIDGE = "from agent_mem_bridge import hook, main; hook._PATIENCE = 60; main.main()"


def hook(
    user, folder, moment, host="codex", bridge=(sys.executable, "-c", PATIENT_BRIDGE), **given
):
    given = json.dumps({"session_id": "now", "cwd": str(folder), **given})
    return user.run(*bridge, "hook", moment, host, stdin=given).stdout


def test_start_gives_the_pack_once_and_again_after_compaction(user, shop):
    user.say(shop, "Add partial refunds. " * 400, "", tool_events=[RED])
    text = json.loads(hook(user, shop, "start"))["hookSpecificOutput"]["additionalContext"]
    assert "UNFINISHED" in text and len(text) <= 2200
    assert hook(user, shop, "start") == hook(user, shop, "start", source="resume") == ""
    assert "UNFINISHED" in hook(user, shop, "start", source="compact")
    assert hook(user, user.project("blog"), "start", session_id="other") == ""


@pytest.mark.parametrize(
    ("prompt", "reply", "events", "is_sent_back"),
    [
        ("Fix it.", "All tests pass. Done.", [], True),
        ("Fix it.", "I changed the rounding.", [EDIT, RED], True),
        ("Fix it.", "I changed the rounding. Shall I update the test?", [EDIT, RED], False),
        ("Fix it.", "Done.", [EDIT, {**RED, "exit_code": 0}], False),
        ("Is the cart there?", "The cart is implemented.", [], False),
        ("Run them.", "One test fails.", [RED], False),
    ],
)
def test_stop_sends_back_once_or_not_at_all(user, shop, prompt, reply, events, is_sent_back):
    user.say(shop, tool_events=[RED], session_id="now")
    user.say(shop, prompt, reply, tool_events=events, session_id="now")
    assert hook(user, shop, "stop", stop_hook_active=True) == ""
    answer = hook(user, shop, "stop")
    assert ('"decision": "block"' in answer and "pytest" in answer) == is_sent_back
    assert hook(user, shop, "stop") == ""


@pytest.mark.parametrize(
    "given",
    [
        {"conversation_id": "now", "cursor_version": "3.20.17", "transcript_path": None},
        {"timestamp": "2026-03-01T09:30:00Z", "transcript_path": "/chat/transcripts/now.jsonl"},
    ],
    ids=["cursor", "vscode"],
)
def test_an_editor_that_runs_claude_codes_hooks_gets_no_answer(user, shop, given):
    user.say(shop, "Fix it.", "", tool_events=[EDIT, RED], session_id="now", runtime="claude-code")
    user.say(shop, "Add refunds.", "", session_id="before")
    for moment, own in [
        ("start", {"source": "clear"}),
        ("stop", {"last_assistant_message": "Ok."}),
    ]:
        assert hook(user, shop, moment, "claude-code", **own, **given) == ""
        assert hook(user, shop, moment, "claude-code", **own)


def test_a_hint_sends_no_one_back(user, shop):
    user.say(shop, "Go.", "Done. I did not run the migration.", session_id="now")
    assert hook(user, shop, "stop") == ""


@posix_only
@pytest.mark.processes
def test_a_hook_fails_open(user, shop):
    assert hook(user, shop, "start") == "" and not user.data.exists()
    user.say(shop, "Add partial refunds.")
    for argv in (["start", "codex"], ["start", "nobody"], ["--typo"], []):
        assert user.run("agent-mem-bridge", "hook", *argv, stdin="{broken").stdout == ""
    os.kill(daemon := user.status()["pid"], signal.SIGSTOP)
    try:
        assert hook(user, shop, "start", bridge=["agent-mem-bridge"]) == ""
    finally:
        os.kill(daemon, signal.SIGCONT)


@pytest.mark.parametrize("host", [name for name, host in HOSTS.items() if host.wiring.hooks])
def test_hooks_are_off_until_asked_for_and_leave_no_trace(user, host):
    def files():
        found = (p for p in user.home.rglob("*") if p.is_file() and user.data not in p.parents)
        return {path: path.read_bytes() for path in found if path.read_bytes().strip() != b"{}"}

    user.set_up("--host", host)
    without = files()
    assert not any(b"hook" in content for content in without.values())
    user.set_up("--host", host, "--hooks", "start,stop")
    hooked = files()
    user.set_up("--host", host)
    assert files() == hooked
    [found] = [c for c in user.json("doctor")["checks"] if c["subject"] == f"{host} hooks"]
    assert found["detail"].startswith("start, stop")
    user.set_up("--host", host, "--hooks", "none")
    assert files() == without


def test_the_users_own_hooks_stay(user):
    path = user.home / ".claude" / "settings.json"
    path.parent.mkdir()
    path.write_text(
        own := '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "ding"}]}]}}'
    )
    user.set_up("--host", "claude-code", "--hooks", "stop")
    assert len(json.loads(path.read_text())["hooks"]["Stop"]) == 2
    user.set_up("--host", "claude-code", "--remove")
    assert json.loads(path.read_text()) == json.loads(own)
