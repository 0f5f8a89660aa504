"""Both eras of MCP, through a real bridge. One daemon serves the whole file."""

import json
import os

import pytest

from daemon.harness import META, MODERN, frozen_daemon, message, repository, snapshot_labels
from support.platforms import linux_only, posix_only
from support.user import User

LEGACY_VERSIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]


@pytest.fixture(scope="module")
def user():
    with User.new() as person:
        yield person


@pytest.fixture(scope="module")
def shop(user):
    return repository(user, "shop")


@pytest.fixture(scope="module")
def agent(user, shop):
    with user.agent(shop, "--profile", "full") as connected:
        yield connected


@pytest.mark.anyio
@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_the_official_client_lists_and_calls_tools(user, shop, mode, version):
    mcp = pytest.importorskip("mcp")
    server = mcp.StdioServerParameters(command="agent-mem-bridge", env=user.env, cwd=shop)
    async with mcp.Client(server, mode=mode) as client:
        assert client.protocol_version == version
        assert "mem_context_pack" in [tool.name for tool in (await client.list_tools()).tools]
        note = {"text": f"Serve {mode} clients", "type": "decision"}
        assert not (await client.call_tool("mem_note_create", note)).is_error
        pack = await client.call_tool("mem_context_pack", {})
        assert note["text"] in pack.structured_content["text"]
        assert note["text"] in pack.content[0].text
        assert (await client.call_tool("mem_get", {"observation_id": 10**9})).is_error


@pytest.mark.parametrize("asked", [*LEGACY_VERSIONS, "1999-01-01", None, []])
def test_initialize_echoes_a_known_version_or_offers_the_newest(user, shop, asked):
    with user.agent(shop, version=None) as agent:
        assert agent.request("ping")["result"] == {}
        result = agent.request("initialize", protocolVersion=asked)["result"]
    assert result["protocolVersion"] == (asked if asked in LEGACY_VERSIONS else "2025-11-25")
    assert "tools" in result["capabilities"] and result["serverInfo"]["name"] == "agent-mem"
    opening = result["instructions"][:250]
    assert "mem_context_pack" in opening and "mem_checkpoint" in opening


def test_modern_requests_need_no_handshake_and_initialize_may_follow(user, shop):
    with user.agent(shop, version=None) as agent:
        found = agent.request("server/discover", _meta=MODERN)["result"]
        listed = agent.request("tools/list", _meta=MODERN)["result"]
        failed = agent.request("tools/call", name="mem_get", _meta=MODERN)["result"]
        assert "result" in agent.request("initialize", protocolVersion="2025-06-18")
        assert agent.request("tools/list")["result"] == {"tools": listed["tools"]}
    assert "2026-07-28" in found["supportedVersions"] and "tools" in found["capabilities"]
    assert failed["isError"]
    for result in (found, listed, failed):
        assert result["resultType"] == "complete"
        assert result["_meta"][f"{META}serverInfo"]["name"] == "agent-mem"
    for result in (found, listed):
        assert result["ttlMs"] >= 0 and result["cacheScope"] == "private"


@pytest.mark.parametrize(
    ("sent", "code", "request_id"),
    [
        (b"{not json", -32700, None),
        (b"\xff\xfe", -32700, None),
        (b"3", -32600, None),
        (b"[]", -32600, None),
        ([message(1, "ping")], -32600, None),
        (message(None, "ping"), -32600, None),
        (message(1.5, "ping"), -32600, None),
        (message(True, "ping"), -32600, None),
        ({"id": 0, "method": "ping"}, -32600, 0),
        ({"jsonrpc": "2.0", "id": "a"}, -32600, "a"),
        (message(10**30, "resources/list"), -32601, 10**30),
        (message(1, "stop"), -32601, 1),
        (message(1, "ping", _meta=MODERN), -32601, 1),
        (message(1, "ping") | {"params": [1]}, -32602, 1),
        (message(1, "tools/call", name="export"), -32602, 1),
        (message(1, "tools/call", name=["mem_get"]), -32602, 1),
        (message(1, "tools/call", name="mem_get", arguments=3), -32602, 1),
        (message(1, "server/discover"), -32602, 1),
        (message(1, "tools/list", _meta={f"{META}protocolVersion": "2026-07-28"}), -32602, 1),
    ],
)
def test_each_fault_has_its_code_and_the_connection_lives_on(agent, sent, code, request_id):
    agent.send(sent)
    reply = agent.receive()
    assert reply["error"]["code"] == code
    assert reply.get("id", "absent") == ("absent" if request_id is None else request_id)
    assert agent.request("ping")["result"] == {}


def test_an_unknown_modern_version_is_told_the_supported_ones(agent):
    meta = MODERN | {f"{META}protocolVersion": "2099-01-01"}
    error = agent.request("tools/list", _meta=meta)["error"]
    assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
    assert "2026-07-28" in error["data"]["supported"]


def test_notifications_responses_and_blank_lines_get_no_reply(agent):
    for params in ({"requestId": 99}, {"requestId": [1]}, {}, 3):
        agent.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})
    agent.send({"jsonrpc": "2.0", "method": "tools/list"})
    agent.send({"jsonrpc": "2.0", "id": 5, "result": {}})
    agent.send(b" \r")
    assert agent.request("ping")["result"] == {}


def test_a_batch_is_answered_with_an_array(user, shop):
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    with user.agent(shop, version="2025-03-26") as agent:
        agent.send([notification])
        agent.send([message("a", "ping"), notification, 3, message("b", "initialize")])
        replies = agent.receive()
        assert [reply.get("id") for reply in replies] == ["a", None, "b"]
        assert [reply["error"]["code"] for reply in replies[1:]] == [-32600, -32600]
        agent.send([3] * 1001)
        assert "limit of 1000" in agent.receive()["error"]["message"]


@posix_only
def test_a_cancelled_call_gets_no_reply_and_one_not_begun_writes_nothing(user, agent):
    def snapshot(label):
        return message(label, "tools/call", name="mem_snapshot_create", arguments={"label": label})

    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "b"}}
    with frozen_daemon(user):
        together = [snapshot("a"), snapshot("b"), cancel, snapshot("c")]
        agent.send("\n".join(map(json.dumps, together)).encode())
        user.run("agent-mem-bridge", "--version")  # Time for the bridge to pass them all on.
    assert [agent.receive()["id"] for _ in "ac"] == ["a", "c"]
    assert agent.request("ping")["result"] == {}
    assert snapshot_labels(user) == ["a", "c"]


def test_calls_sent_together_run_in_order(agent):
    agent.start("tools/call", name="mem_note_create", arguments={"text": "Pipelined quokka"})
    agent.start("tools/call", name="mem_search", arguments={"query": "quokka"})
    agent.receive()
    assert agent.receive()["result"]["structuredContent"]["count"] == 1


def test_profile_read_only_and_response_mode_hold_for_each_connection(user, shop, agent):
    with user.agent(shop, "--read-only", "--response-mode", "text") as reader:
        tools = reader.request("tools/list")["result"]["tools"]
        assert all(tool["annotations"]["readOnlyHint"] for tool in tools)
        assert "read-only" in reader.refusal("mem_note_create", text="No")
        assert "--profile" in reader.refusal("mem_health")
        assert "structuredContent" not in reader.result("mem_context_pack")
        assert agent.call("mem_note_create", text="Yes")["created"]
    with user.agent(shop, "--response-mode", "verbose") as verbose:
        result = verbose.result("mem_open_work")
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]


@linux_only
def test_a_folder_whose_name_is_not_utf8_has_a_memory(user):
    with user.agent(repository(user, os.fsdecode(b"caf\xe9"))) as agent:
        agent.call("mem_note_create", text="Serve espresso", type="decision")
        assert "Serve espresso" in agent.call("mem_context_pack")["text"]


def test_schemas_are_flat_and_typed(agent):
    def check(schema):
        assert not schema.keys() & {"$ref", "$defs", "anyOf", "oneOf", "allOf"}
        assert schema["type"] in ("object", "array", "string", "integer", "number", "boolean")
        assert schema.get("default", "") is not None
        assert set(schema.get("required", [])) <= schema.get("properties", {}).keys()
        for part in schema.get("properties", {}).values():
            check(part)
        if schema["type"] == "array":
            check(schema["items"])

    tools = {tool["name"]: tool for tool in agent.request("tools/list")["result"]["tools"]}
    assert tools["mem_note_create"]["inputSchema"]["properties"]["tags"]["type"] == "array"
    for name, tool in tools.items():
        assert tool["inputSchema"]["type"] == "object"
        check(tool["inputSchema"])
        if "required" not in tool["inputSchema"] and name != "mem_search":  # A query or a file.
            assert isinstance(agent.call(name, wait_for_previous=True), dict)
