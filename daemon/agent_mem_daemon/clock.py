"""Milliseconds since the epoch inside, ISO 8601 in UTC outside."""

import re
import time
from datetime import UTC, datetime

from agent_mem_protocol.errors import Refusal

MINUTE = 60_000
DAY = 24 * 60 * MINUTE


def now() -> int:
    return time.time_ns() // 1_000_000


def iso(at: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at // 1000))


def date(at: int) -> str:
    return iso(at)[:10]


def parse(text: str) -> int:
    """A date or time in ISO 8601. One without an offset is UTC."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = None
    if moment is None or not 1970 < moment.year < 3000:
        raise Refusal(f"{text[:40]!r} is not a time like 2026-03-01 or 2026-03-01T09:30:00Z")
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def parse_since(text: str) -> int:
    """Also takes an age, such as 3d, 12h or "2 weeks ago"."""
    age = re.fullmatch(r"(\d{1,5}) ?(h|d|w)(?:ours?|ays?|eeks?)?(?: ago)?", text.strip().lower())
    units = {"h": 60 * MINUTE, "d": DAY, "w": 7 * DAY}
    return now() - int(age[1]) * units[age[2]] if age else parse(text.replace("/", "-"))
