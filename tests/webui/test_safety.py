"""Who is let in, and how the server starts and stops."""

import http.client
import os
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest

from agent_mem_protocol import locks
from agent_mem_protocol.limits import MAX_MESSAGE_BYTES
from agent_mem_webui.app import create_app
from agent_mem_webui.gate import Keys
from agent_mem_webui.inputs import MAX_FORM_BYTES
from support.platforms import linux_only, posix_only
from support.site import Site

NOTES = "/ui/projects/shop/notes"


def sign_in(site):
    reply = site.send("GET", f"/ui?token={site.token}", headers={})
    return {"Cookie": reply.headers["set-cookie"].partition(";")[0]}


def every_route():
    routes = create_app(None, Keys(), 0)._app.routes
    for route in routes:
        path = route.path_format.replace("{path}", "base.css").replace("{project_key}", "shop")
        for verb in getattr(route, "methods", None) or ["GET"]:
            yield verb, path.format_map(dict.fromkeys(route.param_convertors, 1))


def test_every_route_refuses_a_missing_token_and_a_foreign_host_or_origin(user, shop, site):
    user.say(shop, "A private matter")
    refused = [
        (401, {}),
        (401, {"Authorization": "Bearer wrong"}),
        (401, {"Authorization": "Bearer é"}),
        (401, {"Cookie": f"agent-mem-{site.port}=wrong"}),
        (403, site.bearer | {"Host": f"rebound.example:{site.port}"}),
        (403, site.bearer | {"Host": "127.0.0.1"}),
        (403, site.bearer | {"Origin": "https://elsewhere.example"}),
        (403, site.bearer | {"Origin": "null"}),
        (403, sign_in(site) | {"Origin": f"http://127.0.0.1:{site.port + 1}"}),
    ]
    for verb, path in every_route():
        for status, headers in refused:
            reply = site.send(verb, path, headers=headers)
            assert (reply.status, "private" in reply.text) == (status, False), (path, headers)
    assert site.send("GET", "/ui?token=wrong", headers={}).status == 401


@linux_only
@pytest.mark.processes
def test_the_listener_is_on_loopback_and_exists_only_once_asked_for(user, shop):
    user.configure("[daemon]\nui_port = 0\n")
    user.say(shop)
    process = Path("/proc", str(user.status()["pid"]))

    def listeners():
        own = {os.path.basename(os.path.realpath(fd)) for fd in (process / "fd").iterdir()}
        tables = [table for name in ("tcp", "tcp6") if (table := process / "net" / name).exists()]
        rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
        return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]

    assert listeners() == []
    port = Site(user).port
    assert listeners() == [f"0100007F:{port:04X}"]


def test_the_web_stack_is_not_imported_before_it_is_needed(user):
    code = (
        "import sys, agent_mem_daemon.cli.main, agent_mem_daemon.operations.inspector.site\n"
        "print(sorted({'uvicorn', 'starlette', 'jinja2', 'agent_mem_webui'} & {*sys.modules}))"
    )
    assert user.run(sys.executable, "-c", code).stdout.strip() == "[]"


def test_the_token_becomes_a_cookie_and_leaves_the_url(site):
    reply = site.send("GET", f"/ui/search?q=a+b&token={site.token}", headers={})
    assert (reply.status, reply.headers["location"]) == (303, "/ui/search?q=a+b")
    cookie = reply.headers["set-cookie"]
    assert {"httponly", "samesite=strict", "path=/ui"} <= set(cookie.lower().split("; "))
    assert site.token not in cookie
    page = site.send("GET", "/ui", headers=sign_in(site))
    assert page.status == 200
    assert "default-src 'none'; script-src 'self';" in page.headers["content-security-policy"]
    assert page.headers["cache-control"] == "no-store"


def test_no_redirect_leaves_the_inspector(user, shop, site):
    for target in ("//elsewhere.example/ui", "/\\elsewhere.example", "https://elsewhere.example"):
        location = site.send("GET", f"{target}?token={site.token}", headers={}).headers["location"]
        assert location in (None, "/ui")
        reply = site.submit(NOTES, text="A note", back=target)
        assert reply.headers["location"].startswith("/ui?")


def test_a_change_by_cookie_needs_the_inspectors_own_origin(site):
    cookie = sign_in(site)
    assert site.send("POST", NOTES, "text=a", cookie).status == 403
    assert site.send("POST", f"{NOTES}?token={site.token}", "text=a", {}).status == 401
    assert site.get("/projects")["items"] == []
    assert site.send("POST", NOTES, "text=a", cookie | {"Origin": site.origin}).status == 303


def test_bodies_have_a_size_limit(site):
    declared = site.bearer | {"Content-Length": str(MAX_MESSAGE_BYTES + 1)}
    assert site.send("POST", "/ingest/generic", headers=declared).status == 413
    chunks = iter([b"text=", b"a" * MAX_FORM_BYTES])
    assert site.send("POST", NOTES, chunks).status == 413


@pytest.mark.processes
def test_the_token_reaches_no_file_and_no_agent_and_ends_with_the_daemon(user, shop):
    user.configure('[daemon]\nui_port = 0\ntelemetry = "debug"\n')
    site = Site(user)
    for path in ("/ui", "/nowhere", "/projects/none/brief"):
        site.send("GET", f"{path}?token={site.token}", headers={})
    with user.agent(shop, "--profile", "full") as agent:
        assert site.token not in str(agent.request("ui"))
        assert site.token not in str(agent.request("tools/call", name="ui", arguments={}))
    user.run("agent-mem-daemon", "stop")
    assert site.token.encode() not in user.stored_bytes()
    assert Site(user).send("GET", "/health", headers=site.bearer).status == 401


@posix_only
@pytest.mark.processes
def test_the_browser_is_given_a_url_that_works_once(user, site):
    browser = user.home / "browser"
    browser.write_text('#!/bin/sh\nprintf %s "$1" > "$HOME/opened"\n')
    browser.chmod(0o700)
    user.env["BROWSER"] = str(browser)
    assert site.url in user.run("agent-mem", "ui").stdout
    path = (user.home / "opened").read_text().removeprefix(site.origin)
    assert site.token not in path
    assert [site.send("GET", path, headers={}).status for _ in range(2)] == [303, 401]
    assert user.run("agent-mem", "ui", "--print-url").stdout == f"{site.url}\n"


def test_the_configured_port_is_used_unless_it_is_taken(user):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        port = occupant.getsockname()[1]
        user.configure(f"[daemon]\nui_port = {port}\n")
        site = Site(user)
        assert site.port != port
        assert site.get("/health")["ok"]
        user.run("agent-mem-daemon", "stop")
    assert Site(user).port == port


@posix_only
@pytest.mark.processes
def test_every_surface_writes_alike_and_sigterm_closes_the_database(user, site):
    names, text = ("cli", "mcp", "api", "form"), "Use SQLite; password=hunter2hunter2 is the login"
    folders = {name: user.project(name) for name in names}
    for folder in folders.values():
        user.say(folder)
    results = [user.json("note", "--type", "decision", text, cwd=folders["cli"])]
    with user.agent(folders["mcp"]) as agent:
        results.append(agent.call("mem_note_create", text=text, type="decision"))
    results.append(site.api("POST", "/projects/api/notes", text=text, type="decision"))
    site.submit("/ui/projects/form/notes", text=text, type="decision")
    ids = [site.get(f"/recent?project_key={name}")["results"][0]["id"] for name in names]
    stored = [site.get(f"/observations/{item_id}") for item_id in ids]

    assert [item.pop("author") for item in stored] == ["user", "agent", "user", "user"]
    own = dict.fromkeys(("id", "observation_id", "project_key", "created_at", "updated_at"))
    for alike in (results, stored):
        assert [entry | own for entry in alike] == [alike[0] | own] * len(alike)

    # One client stays connected, and another never finishes its request.
    with (
        closing(http.client.HTTPConnection("127.0.0.1", site.port)) as idle,
        closing(http.client.HTTPConnection("127.0.0.1", site.port)) as stalled,
    ):
        stalled.request("POST", "/ingest/generic", "{", site.bearer | {"Content-Length": "9"})
        idle.request("GET", "/projects", headers=site.bearer)
        idle.getresponse().read()
        os.kill(user.status()["pid"], signal.SIGTERM)
        lock = locks.acquire(str(user.data), locks.DAEMON_LOCK, wait=30)
    assert lock is not None
    os.close(lock)
    # The daemon's last resort, a bare exit at its deadline, would leave the log and no such line.
    assert (user.data / "logs" / "daemon.log").read_text().rstrip().endswith("stopped")
    assert [path.name for path in user.data.glob("memory.db*")] == ["memory.db"]
