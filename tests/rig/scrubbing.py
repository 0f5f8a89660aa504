"""Takes this machine's paths and the host's own prompts out of the files that a host wrote."""

import json
import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

from rig.recordings import HOME
from rig.running import hosts_path

_PROMPT_KEYS = {
    *("base_instructions", "developer_instructions", "systemPrompt", "tools"),
    *("rendered", "replacement_history", "transformedContent"),
}
_LONG = 300
_TEXT = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
# A long text is the host's own unless it holds something of the story.
_STORY = re.compile(
    r"test_(tax|slow|hanging)|Ran 1 test|half done|Which rate|shipping|Round once|One test"
)
_TAGS = re.compile(r"\s*(<[^<>\n]{1,80}>)?.*?(</[\w:-]+>)?\s*", re.DOTALL)


def scrubbed(path, scenes):
    if path.suffix == ".db":
        text = "\n".join(_dump(path, scenes.TABLES))
    else:
        text = path.read_text("utf-8")
    left_out = re.compile(getattr(scenes, "LEFT_OUT", "(?!)"))
    lines = (_without_prompts(line) for line in text.split("\n") if not left_out.search(line))
    return without_paths(_TEXT.sub(_shortened, "\n".join(lines)))


def _without_prompts(line):
    def kept(fields):
        if (attached := fields.get("attachment")) and attached["type"] != "queued_command":
            fields["attachment"] = {"type": attached["type"]}
        if len(str(fields.get("description"))) > 50:  # That of a tool, beside its call.
            del fields["description"]
        return {key: value for key, value in fields.items() if key not in _PROMPT_KEYS}

    try:
        return json.dumps(json.loads(line, object_hook=kept), separators=(",", ":"))
    except ValueError:
        return line


def without_paths(text):
    """Hosts also name folders after a path, with its slashes as hyphens."""
    home = str(Path.home())
    text = text.replace(home, HOME)
    text = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "devbox", text)
    text = re.sub(re.sub(r"[\W_]", "[-_]", home[1:]), "home-dev", text)
    for folder in hosts_path().split(":"):
        text = text.replace(re.sub("/node(_modules/.bin|/bin)$", "", folder), "/opt/hosts")
    return text


def _shortened(match):
    if len(match[0]) <= _LONG or _STORY.search(match[0]):
        return match[0]
    opening, closing_tag = _TAGS.fullmatch(text := json.loads(match[0])).groups("")
    return json.dumps(f"{opening or text[:60]} [cut] {closing_tag}")


def _dump(path, tables):
    with closing(sqlite3.connect(path)) as database:
        for line in database.iterdump():
            if re.match(rf"(CREATE TABLE|INSERT INTO) \W?({'|'.join(tables)})\W", line):
                yield line
