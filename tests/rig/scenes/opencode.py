"""The scenes "in version 2" need `opencode2`, of the package @opencode/cli, beside the hosts."""

from rig.scenes.story import *

OPENING = [See("ctrl\\+p")]
TABLES = ["session", "message", "part", "session_v2", "session_message"]
BESIDE = [".local/share/*/log/opencode.log"]
LEFT_OUT = r'^timestamp=(?!.* message=(process|"stream error") )|"type":"step-(start|finish)"'

_AGENT = {"description": "Test", "prompt": BRIEF}
_FORK = [Type("/fork"), See("Full session"), Press("Enter"), See("(?i)fork #1|forked")]

VERSION_1 = COMMON | {
    "headless": Unwritten(COMMON["headless"]),
    "question": [Start(), *asking(choices("question"))],
    "plan": Unwritten([Start("--agent plan"), *exchange(PROMPT, Say(PLAN))]),
    "background": NONE,
    "timeout": first(Call("bash", {"command": HANGING_TEST, "timeout": 8000})),
    "interruption": interruption("Escape Escape"),
    "sub-agent": first(Call("task", _AGENT | {"subagent_type": "general"}), *SUB_AGENT),
    "compaction": [*first(), Type("/compact"), See("half done"), *SECOND],
    "fork": [*first(), *_FORK, *SECOND],
    "rewind": [*first(), *SECOND, Type("/undo"), See("reverted"), Press("C-u"), *THIRD],
}
_VERSION_2 = {
    **{name: VERSION_1[name] for name in ("typed", "question", "user's command", "limit")},
    **{name: VERSION_1[name] for name in ("interruption", "rewind")},
    "background": first(Call("shell", {"command": SLOW_TEST, "background": True})) + NOTIFIED,
    "timeout": first(Call("shell", {"command": HANGING_TEST, "timeout": 8000})),
    "sub-agent": first(Call("subagent", _AGENT | {"agent": "general"}), *SUB_AGENT),
    "compaction": [
        *(*first(), Type("/compact"), Say(f"## Objective\n{SUMMARY}"), See("half done")),
        *SECOND,
    ],
}


def _in_version_2(move):
    if isinstance(move, Shell):
        return Call("shell", {"command": move.command}, move.text)
    return Start("--standalone", "opencode2") if isinstance(move, Start) else move


SCENES = VERSION_1 | {
    f"{name}, in version 2": [*map(_in_version_2, moves)] for name, moves in _VERSION_2.items()
}
