"""A script that is all ours, as settings with one key."""

from typing import Any


def parse(text: str) -> dict[str, Any]:
    return {"text": text} if text else {}


def update(_text: str, wanted: dict[str, Any]) -> str:
    return str(wanted.get("text", ""))
