"""The steps of `agent-mem setup`, and what it tells the person about them."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from agent_mem_daemon.cli.common import Failure
from agent_mem_daemon.config import editing_config, load_config
from agent_mem_daemon.hosts.hooks import Moment
from agent_mem_daemon.hosts.host import Host
from agent_mem_daemon.hosts.registry import HOST_NAMES
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import Wiring
from agent_mem_daemon.setup.login_service import login_service
from agent_mem_protocol.errors import Refusal

_NO_HOST = f"""\
No coding agent was found on PATH or by its folder (looked for {", ".join(HOST_NAMES)}).
Name one with --host, get another's configuration with --print, or try `agent-mem smoke`."""

_PRIVACY = """
Your prompts, the agents' replies, commands and edited paths are kept in {home},
with recognised secrets removed. agent-mem sends nothing anywhere. But what an agent
recalls goes to that agent's model, even when it was first said to another agent.
Keep a project out with --exclude DIR.
"""


class Setup:
    """One run. A step that fails is reported and sets `incomplete`; the others go on."""

    def __init__(
        self, home: Path, *, with_service: bool, dry_run: bool, hooks: list[Moment] | None
    ) -> None:
        self._hooks = hooks
        self.incomplete = False
        self._home = home
        self._service = login_service(home) if with_service else None
        self._dry_run = dry_run

    def add(self, hosts: list[Host], excluded: Sequence[str], *, ask: bool) -> None:
        folders = [os.path.realpath(os.path.expanduser(folder)) for folder in excluded]
        folders = list(dict.fromkeys([*load_config(self._home).capture.exclude, *folders]))
        if not hosts:
            click.echo(_NO_HOST)
        hosts = self._announce(hosts, folders)
        if self._dry_run:
            click.echo("Dry run: nothing was changed, and no history was read.")
            return
        if hosts and ask:
            _ask_consent()
        hosts = self._register(hosts)
        self._turn_capture_on(hosts, folders)
        if hosts:
            self._import_history(hosts)
            self._install_service()
            click.echo(f"Set up: {', '.join(map(str, hosts))}. Restart any that is running.")
            click.echo(
                "`agent-mem doctor` checks the wiring; `agent-mem setup --remove` undoes it."
            )

    def remove(self, hosts: list[Host]) -> None:
        for wiring in (host.wiring for host in hosts if host.wiring):
            for path in wiring.edited_paths():
                with self._step(f"{wiring.host}: left alone"):
                    self._disconnect(wiring, path)
        captured, names = load_config(self._home).capture.hosts, [host.name for host in hosts]
        for name in filter(captured.__contains__, names):
            click.echo(f"{name}: turn capture off")
            if not self._dry_run:
                with editing_config(self._home) as config:
                    del config["capture"]["hosts"][name]
        if self._service and self._service.path.exists() and set(captured) <= set(names):
            click.echo(f"Remove the login service, {self._service.path}")
            if not self._dry_run:
                self._service.uninstall()

    def _announce(self, hosts: list[Host], excluded: list[str]) -> list[Host]:
        """Say what will be changed and read. Return the hosts whose settings can be edited."""
        usable = []
        for host in hosts:
            with self._editing(host):
                edits = self._edits(host)
                click.echo(host.name if edits else f"{host} (its settings are already right)")
                for file in edits:
                    click.echo(f"  {'change' if file.path.exists() else 'create'}  {file.path}")
                for root in map(Path, self._roots(host)):
                    for place in [p for p in host.places(root) if p == root or p.exists()]:
                        click.echo(f"  read    {place} (all history, then each new turn)")
                if host.wiring:
                    self._advise(host.wiring)
                usable.append(host)
        for folder in excluded:
            exists = os.path.isdir(os.path.expanduser(folder))
            click.echo(f"Excluded: {folder}{'' if exists else ' (no such folder at present)'}")
        if usable:
            if self._service and not self._service.is_current():
                click.echo(f"Login service, if there is a service manager: {self._service.path}")
            click.echo(_PRIVACY.format(home=self._home))
        return usable

    def _edits(self, host: Host) -> list[SettingsFile]:
        return host.wiring.pending_edits(self._home, self._hooks) if host.wiring else []

    def _advise(self, wiring: Wiring) -> None:
        notes = [wiring.approval_advice]
        if self._hooks:
            click.echo(f"  hooks   {', '.join(self._hooks) if wiring.hooks else 'not offered'}")
            notes += [wiring.hooks.advice] if wiring.hooks else []
        for note in filter(None, notes):
            click.echo(f"  note    {note}")
        for obstacle, fix in wiring.obstacles():
            click.echo(f"  warning {obstacle}: {fix}")

    def _register(self, hosts: list[Host]) -> list[Host]:
        registered = []
        for host in hosts:
            with self._editing(host):
                # Read afresh: a running host may have saved its settings during the question.
                for file in self._edits(host):
                    file.save()
                registered.append(host)
        return registered

    def _roots(self, host: Host) -> list[str]:
        """The host's present roots, and those of earlier set-ups whose folders still exist."""
        own = [*map(str, host.transcript_roots())]
        earlier = map(os.path.expanduser, load_config(self._home).capture.roots_of(host.name))
        kept = (root for root in earlier if root in own or os.path.isdir(os.path.dirname(root)))
        return list(dict.fromkeys([*kept, *own]))

    def _turn_capture_on(self, hosts: list[Host], excluded: list[str]) -> None:
        """One write, so that a running daemon never sees the hosts without the exclusions."""
        present = load_config(self._home).capture
        roots = {host.name: self._roots(host) for host in hosts}
        with editing_config(self._home) as config:
            for folder in excluded:
                if folder not in present.exclude:
                    config.setdefault("capture", {}).setdefault("exclude", []).append(folder)
            for name, own in roots.items():
                if own != present.roots_of(name):
                    table = config.setdefault("capture", {}).setdefault("hosts", {})
                    table[name] = own if own[1:] else own[0]

    def _import_history(self, hosts: list[Host]) -> None:
        from agent_mem_daemon.cli.transfer import import_history, turn_count

        with self._step("History was not imported", "Run `agent-mem import` once that is mended."):
            result = import_history([host.name for host in hosts])
            skipped = (
                f", {result['skipped']} unreadable records skipped" if result["skipped"] else ""
            )
            # Live capture reads beside the import, so what the import added is only a part.
            click.echo(f"History: {(count := turn_count())} turns are stored{skipped}.")
            if count:
                click.echo(
                    "In a project, `agent-mem learn` has an agent learn how you want work done."
                )

    def _install_service(self) -> None:
        if self._service is None:
            return
        try:
            self._service.install()
        except (Refusal, OSError) as error:
            click.echo(str(error))  # Everything works without the service.
        else:
            click.echo("The daemon starts at login.")

    def _disconnect(self, wiring: Wiring, path: Path) -> None:
        file = SettingsFile(path)
        wiring.unwire(file, self._home)
        if file.changed:
            click.echo(f"{wiring.host}: take agent-mem out of {path}")
            if not self._dry_run:
                file.save()

    @contextmanager
    def _editing(self, host: Host) -> Iterator[None]:
        remedy = f"Mend it and run setup again, or see `agent-mem setup --print {host}`."
        with self._step(f"{host}: left alone", remedy):
            yield

    @contextmanager
    def _step(self, outcome: str, remedy: str = "") -> Iterator[None]:
        try:
            yield
        except (Refusal, OSError) as error:
            self.incomplete = True
            click.echo(f"{outcome}: {error}. {remedy}".rstrip(), err=True)


def _ask_consent() -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise Failure("there is no terminal to ask on, so nothing was changed. Agree with --yes.")
    click.confirm("Go ahead?", abort=True)
