"""Each language's cues, read from `cues/` and compiled at first use."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

LANGUAGES = ("en", "es", "ja", "zh")


@cache
def cue_file(code: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "cues" / f"{code}.toml").read_text("utf-8"))
