"""Two homes that sync through two real Syncthing processes, on loopback alone.

    tests/rig/isolate.sh python tests/bench/syncthing.py PATH_OF_SYNCTHING

It is for Syncthing 2, as conda-forge has it. Nobody runs `sync now`: the daemons do it all.
"""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from agent_mem_daemon.sync import segments
from support.user import User

_OFF = (
    *("globalAnnounceEnabled", "localAnnounceEnabled", "relaysEnabled", "natEnabled"),
    *("crashReportingEnabled", "startBrowser"),
)
_CONFIG = """<configuration version="51">
<folder id="shared" path="{folder}" fsWatcherEnabled="true" fsWatcherDelayS="1">{members}</folder>
{devices}
<gui enabled="false"/>
<options>
<listenAddress>tcp://127.0.0.1:{port}</listenAddress>
<urAccepted>-1</urAccepted><autoUpgradeIntervalH>0</autoUpgradeIntervalH>
<stunKeepaliveStartS>0</stunKeepaliveStartS><reconnectionIntervalS>5</reconnectionIntervalS>
{off}
</options>
</configuration>"""
_FIRST_PORT = 22001
_PATIENCE_SECONDS = 180


def configure(program, users):
    ports = {}
    for port, user in enumerate(users, _FIRST_PORT):
        (user.home / "Sync").mkdir()
        user.run(program, "generate", "--home", user.home / "syncthing", "--no-port-probing")
        ports[user.run(program, "device-id", "--home", user.home / "syncthing").stdout.strip()] = (
            port
        )
    members = "".join(f'<device id="{device}"/>' for device in ports)
    devices = "".join(
        f'<device id="{device}"><address>tcp://127.0.0.1:{port}</address></device>'
        for device, port in ports.items()
    )
    off = "".join(f"<{name}>false</{name}>" for name in _OFF)
    for user, port in zip(users, ports.values(), strict=True):
        fields = {"members": members, "devices": devices, "port": port, "off": off}
        text = _CONFIG.format(folder=user.home / "Sync", **fields)
        (user.home / "syncthing" / "config.xml").write_text(text)


@contextmanager
def serving(program, user):
    command = [program, "serve", "--home", user.home / "syncthing"]
    command += ["--no-browser", "--no-upgrade", "--no-restart"]
    with subprocess.Popen(command, env=user.env, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def await_that(what, holds):
    started = time.monotonic()
    while not holds():
        if time.monotonic() - started > _PATIENCE_SECONDS:
            sys.exit(f"FAILED: {what}")
        time.sleep(1)
    print(f"{time.monotonic() - started:4.0f} s  {what}", flush=True)


def files(user):
    return sorted(path.name for path in user.home.glob("Sync/*/*"))


def folder_text(user, key):
    try:
        found = [path.read_bytes() for path in user.home.glob("Sync/*/*.seg")]
    except FileNotFoundError:
        return folder_text(user, key)
    return b"".join(segments.unseal(segments.Key.parse(key), data) for data in found)


def run(program, desk, laptop):
    here, there = desk.project("shop"), laptop.home / "store"
    desk.git(here, "commit", "-q", "--allow-empty", "-m", "start")
    laptop.git(laptop.home, "clone", "-q", here, there)
    desk.say(here, "Add refunds.", "Pending: round the tax")
    desk.say(here, "Plan the Pangolin purchase.")
    desk.run("agent-mem", "sync", "setup", desk.home / "Sync", "--yes")
    key = desk.run("agent-mem", "sync", "key").stdout

    def pending(user, folder):
        return user.json("open", cwd=folder)["pending_items"]

    def has(user, folder, words):
        return user.json("search", words, cwd=folder)["items"]

    def is_forgotten():
        kept = (user.stored_bytes() + folder_text(user, key) for user in (desk, laptop))
        return not any(b"Pangolin" in each for each in kept)

    with serving(program, laptop):
        with serving(program, desk):
            await_that("the folder arrives", lambda: files(laptop) == files(desk))
            laptop.run("agent-mem", "sync", "join", laptop.home / "Sync", "--yes", stdin=key)
            laptop.run("agent-mem", "mark", "done", pending(laptop, there)[0]["id"], cwd=there)
            await_that("a mark comes back", lambda: not pending(desk, here))
            desk.say(here, "Fix the total.")
            await_that("a new turn arrives", lambda: has(laptop, there, "total"))
        laptop.run("agent-mem", "forget", "--yes", "--word", "Pangolin", cwd=there)
        desk.say(here, "Ask what Pangolin costs.", ago=timedelta(minutes=1))
        await_that("the desk, cut off, writes on", lambda: b"costs" in folder_text(desk, key))
        with serving(program, desk):
            await_that("its turn arrives", lambda: has(laptop, there, "costs"))
            await_that("the word is in no home and no folder", is_forgotten)
            await_that("the folders agree", lambda: files(laptop) == files(desk))
    print(f"OK, with {len(files(desk))} files")


def main():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this under tests/rig/isolate.sh")
    program = str(Path(sys.argv[1]).resolve())
    with ExitStack() as stack:
        users = [stack.enter_context(User.new()) for _ in range(2)]
        configure(program, users)
        run(program, *users)


if __name__ == "__main__":
    main()
