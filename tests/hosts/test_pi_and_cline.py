"""Where pi and Cline keep their sessions and settings."""

import json
import sys

import pytest

from agent_mem_daemon import clock

EARLIER = clock.now() - 10 * clock.MINUTE
CLINE_SERVERS = "settings/cline_mcp_settings.json"


def setup(user, host, *flags):
    return user.run("agent-mem", "setup", "--yes", "--no-service", "--host", host, *flags)


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def problems(user):
    return [f["detail"] for f in user.json("doctor")["checks"] if f["status"] == "problem"]


def told(user, shop, command):
    return user.run("agent-mem", command, cwd=shop).stdout


@pytest.mark.parametrize("moved_by", ["PI_CODING_AGENT_SESSION_DIR", "sessionDir"])
def test_pis_sessions_are_read_where_they_were_moved_to(user, shop, moved_by):
    if moved_by == "sessionDir":
        write(user.home / ".pi/agent/settings.json", {moved_by: "~/talks"})
    else:
        user.env[moved_by] = str(user.home / "talks")
    head = {"type": "session", "id": "s", "cwd": str(shop), "timestamp": clock.iso(EARLIER)}
    asked = {"type": "message", "message": {"role": "user", "content": "Mend the cart"}}
    write(user.home / "talks/s.jsonl", head, asked)
    setup(user, "pi")
    assert "Mend the cart" in told(user, shop, "log") and problems(user) == []


@pytest.mark.parametrize(
    ("host", "name", "key", "value"),
    [
        ("pi", ".pi/agent/mcp.json", "exposure", "hidden"),
        ("pi", ".pi/agent/mcp.json", "enabled", False),
        ("cline", f".cline/data/{CLINE_SERVERS}", "disabled", True),
    ],
)
def test_doctor_names_the_setting_that_shuts_the_bridge_out(user, host, name, key, value):
    setup(user, host)
    settings = json.loads((user.home / name).read_text())
    settings["mcpServers"]["agent-mem"][key] = value
    assert str(write(user.home / name, settings)) in problems(user)[0]


def test_an_entry_that_cline_itself_wrote_keeps_its_form(user):
    entry = {"transport": {"type": "stdio", "command": "agent-mem-bridge"}}
    path = write(user.home / ".cline/data" / CLINE_SERVERS, {"mcpServers": {"agent-mem": entry}})
    setup(user, "cline")
    assert [*json.loads(path.read_text())["mcpServers"]["agent-mem"]] == ["transport"]
    assert problems(user) == []
    setup(user, "cline", "--remove")
    assert json.loads(path.read_text()) == {"mcpServers": {}}


def test_a_compaction_beside_clines_messages_is_read_when_it_comes(user, shop):
    folder = user.home / ".cline/data/sessions/s"
    asked = {"role": "user", "ts": EARLIER, "content": "<user_input>Mend the cart</user_input>"}
    write(folder / "s.json", {"cwd": str(shop)})
    write(folder / "s.messages.json", {"agent": "lead", "sessionId": "s", "messages": [asked]})
    setup(user, "cline")
    summary = {"metadata": {"summary": "The wheel is the cause."}}
    write(folder / "s.compaction.json", {"messages": [summary]})
    assert "The wheel is the cause." in told(user, shop, "pack") and problems(user) == []


@pytest.mark.skipif(sys.platform != "linux", reason="the editor's folder is Linux's")
def test_clines_extension_is_wired_read_and_unwired(user, shop):
    folder = user.home / ".config/Code/User/globalStorage/saoudrizwan.claude-dev"
    servers = write(folder / CLINE_SERVERS, {"mcpServers": {"mine": {"command": "x"}}})
    before, asked = servers.read_text(), {"ts": EARLIER, "say": "task", "text": "Mend the cart"}
    write(folder / "state/taskHistory.json", [{"id": "7", "cwdOnTaskInitialization": str(shop)}])
    write(folder / "tasks/7/ui_messages.json", [asked])
    write(folder / "tasks/7/api_conversation_history.json", [{"a": "user"}, {"a": "assistant"}])
    setup(user, "cline")
    assert "agent-mem-bridge" in servers.read_text()
    assert "Mend the cart" in told(user, shop, "log") and problems(user) == []
    setup(user, "cline", "--remove")
    assert servers.read_text() == before


def cline_calls(user, folder, tool):
    session, now = user.home / ".cline/data/sessions" / folder.name, clock.now()
    asked = {"id": folder.name, "role": "user", "ts": now, "content": "<user_input>Go</user_input>"}
    call = {"type": "tool_use", "id": "c", "name": f"agent-mem__{tool}", "input": {}}
    messages = [asked, {"role": "assistant", "ts": now, "content": [call]}]
    write(session / f"{folder.name}.json", {"cwd": str(folder)})
    write(session / f"{folder.name}.messages.json", {"messages": messages})


def test_a_call_through_clines_hub_is_about_the_calling_sessions_project(user, shop):
    blog = user.project("blog")
    setup(user, "cline")
    cline_calls(user, shop, "mem_search")
    cline_calls(user, blog, "mem_context_pack")
    with user.agent(shop, name="@cline/core") as agent:
        assert "project=blog" in agent.call("mem_context_pack")["text"]
        cline_calls(user, shop, "mem_context_pack")
        assert "project_key" in agent.refusal("mem_context_pack")
