"""The stated limits, and clients that misbehave."""

import json
import os
import sys
import threading
from contextlib import ExitStack, suppress

import pytest

from agent_mem_protocol.framing import REFUSED, frame
from agent_mem_protocol.limits import MAX_CONNECTIONS, MAX_DEPTH, MAX_MESSAGE_BYTES
from daemon.harness import Transcript, Wire, health, message, process_status
from support.platforms import linux_only, posix_only
from support.waiting import wait_for

pytestmark = pytest.mark.processes

STRANGER = """
import os, socket, sys
os.setuid(int(sys.argv[2]))
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(sys.argv[1])
    try:
        connection.sendall(b"not a hello\\n")
        print(connection.recv(100).decode(), end="")
    except ConnectionError:
        pass
"""


def padded_ping(size, id_last):
    start = b'{"jsonrpc":"2.0",%b"method":"ping","params":{"pad":"' % (
        b"" if id_last else b'"id":7,'
    )
    end = b'"}%b}' % (b',"id":7' if id_last else b"")
    return start + b"x" * (size - len(start) - len(end)) + end


def nested_ping(depth):
    return message(7, "ping", pad=json.loads("[" * (depth - 2) + "]" * (depth - 2)))


def test_size_and_depth_are_refused_by_id_just_past_their_limits(user, shop):
    with user.agent(shop) as agent:
        for sent, refusal in [
            (padded_ping(MAX_MESSAGE_BYTES, id_last=False), None),
            (padded_ping(MAX_MESSAGE_BYTES + 1, id_last=False), "limit of 16 MB"),
            (padded_ping(MAX_MESSAGE_BYTES * 2, id_last=True), "limit of 16 MB"),
            (nested_ping(MAX_DEPTH), None),
            (nested_ping(MAX_DEPTH + 1), "limit of 64 levels"),
            (b'{"id":7,"params":' + b"[" * 200_000, "limit of 64 levels"),
            (message(7, "ping", pad='[{"\\' * 100), None),
        ]:
            agent.send(sent)
            reply = agent.receive()
            assert reply["id"] == 7
            assert refusal in reply["error"]["message"] if refusal else reply["result"] == {}


@linux_only
def test_a_huge_transcript_line_is_passed_over_in_bounded_memory(user, shop):
    transcript = Transcript(user, shop)
    transcript.say("Before")
    os.truncate(transcript.path, 400 << 20)
    transcript.append(b"\n" + transcript.turn("After"))
    with user.agent(shop) as agent:
        agent.call("mem_context_pack")
    report = health(user)
    assert report["capture"]["qwen-code"]["skipped"] == 1
    assert int(process_status(report["pid"])["VmHWM"].split()[0]) < 300 << 10
    assert user.stored_prompts() == ["Before", "After"]


def test_a_bridge_past_the_connection_limit_is_refused_and_lives_on(user, shop):
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * MAX_CONNECTIONS), hard))
    user.run("agent-mem-daemon", "start")
    with user.agent(shop, version=None) as agent:
        with ExitStack() as crowd:
            for _ in range(MAX_CONNECTIONS):
                crowd.enter_context(Wire(user, shop))
            wait_for(lambda: health(user)["connection_count"] == MAX_CONNECTIONS)
            assert "limit of 512 connections" in agent.request("ping")["error"]["message"]
        wait_for(lambda: health(user)["connection_count"] == 0)
        assert agent.request("ping")["result"] == {}


@posix_only
def test_a_client_that_never_reads_stalls_only_itself(user, shop):
    sent = []

    def flood(wire):
        with suppress(OSError):
            for tag in range(1, 2001):
                request = message(tag, "tools/list", pad="x" * 10_000)
                wire.connection.send(frame(tag, json.dumps(request).encode()))
                sent.append(tag)

    with user.agent(shop) as agent, Wire(user, shop, profile="full") as wire:
        flooding = threading.Thread(target=flood, args=[wire])
        flooding.start()
        wait_for(lambda: len(sent) > 20)
        for n in range(20):
            assert agent.call("mem_note_create", text=f"Fact {n}")["created"]
        assert len(sent) < 2000  # The daemon stopped reading, so its memory is bounded.
        assert user.run("agent-mem-daemon", "stop").stdout == "Stopped.\n"
        flooding.join()


def test_a_hello_that_is_not_understood_is_refused_with_the_remedy(user, shop):
    user.run("agent-mem-daemon", "start")
    for fields in ({"wire": 0}, {"cwd_hex": "f"}, {"version": 3}, {"version": "99", "wire": 99}):
        with Wire(user, shop, **fields) as wire:
            tag, reason = wire.reply()
        assert tag == REFUSED and b"restart its host" in reason


@linux_only
def test_another_user_is_turned_away_even_if_the_socket_is_left_open(user):
    if os.getuid():
        pytest.skip("only root can act as another user")
    user.run("agent-mem-daemon", "start")
    address = user.data / "daemon.sock"
    for path in (user.home, user.data, address):
        path.chmod(0o777)
    assert "cannot talk" in user.run(sys.executable, "-c", STRANGER, address, 0).stdout
    assert user.run(sys.executable, "-c", STRANGER, address, 65534).stdout == ""
