"""A machine in `sync_status`, as `sync status` and `doctor` show it."""

from typing import Any


def describe(machine: dict[str, Any]) -> str:
    heard = "this one, last wrote at" if machine["is_this"] else "last heard from at"
    ahead = machine["clock_ahead_minutes"]
    skew = f"; its clock is at least {ahead} minutes ahead of this one's" if ahead else ""
    return f"{machine['name']} ({machine['id'][:6]}), {heard} {machine['last_heard_at']}{skew}"
