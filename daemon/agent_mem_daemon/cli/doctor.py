"""`agent-mem doctor`."""

import click

from agent_mem_daemon.cli.common import Json, daemon, home, json_option, show


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check each host's wiring, capture and the database, and name each fix.

    Exits 1 when it finds a problem.
    """
    from agent_mem_daemon.setup.diagnosis import diagnose

    findings = diagnose(home(), lambda method: daemon().call(method))
    is_healthy = all(finding.status != "problem" for finding in findings)
    show({"ok": is_healthy, "checks": [f._asdict() for f in findings]}, as_json, _render)
    if not is_healthy:
        raise SystemExit(1)


def _render(report: Json) -> str:
    lines = []
    for check in report["checks"]:
        status = "PROBLEM" if check["status"] == "problem" else check["status"]
        lines.append(f"{status:8} {check['subject']}: {check['detail']}")
        if check["fix"]:
            lines.append(f"{'':8} Fix: {check['fix']}")
    return "\n".join(lines)
