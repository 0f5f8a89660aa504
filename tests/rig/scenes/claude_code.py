from rig.hosts import KEY
from rig.scenes.story import *

OPENING = [See("❯")]
UNATTENDED = "--permission-mode default --allowedTools=Bash"
SETTINGS = {
    ".claude.json": {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]]},
        "projects": {"$project": {"hasTrustDialogAccepted": True}},
    }
}
LEFT_OUT = r'^{"type":"(api-request[\w-]*|mode|permission-mode|atis-latch|tools-used)"'

_AGENT = Call("Agent", {"description": "Test", "prompt": BRIEF})
_RESUME = [Start("--continue"), See(REPLY)]
_REWIND = [Type("/rewind"), See("Rewind"), Press("Up Enter"), See("Restore"), Press("Enter C-u")]

SCENES = COMMON | {
    "question": [Start(), *asking(choices("AskUserQuestion", multiSelect=False))],
    "plan": [
        *(Start("--permission-mode plan"), Type(PROMPT), write_plan("Write", "file_path")),
        *(Call("ExitPlanMode"), See("proceed")),
    ],
    "background": first(Call("Bash", {"command": SLOW_TEST, "run_in_background": True})) + NOTIFIED,
    "timeout": first(Call("Bash", {"command": HANGING_TEST, "timeout": 5000})),
    "user's command": users_commands(Say("Seen.")),
    "sub-agent": first(_AGENT, *side_by_side(Shell("sleep 8"))),
    "compaction": [
        *first(),
        *(Type("/compact"), Say(f"<summary>{SUMMARY}</summary>"), See("Compacted"), *SECOND),
    ],
    "fork": [*first(), Type("/branch"), See("Branched"), *SECOND],
    "fork, into a second terminal": [
        *(*first(), *_RESUME),
        *(Switch(0), *SECOND, Switch(1), *THIRD, Switch(0), *exchange("Thanks.", Say("Bye."))),
    ],
    "rewind": [*first(), *SECOND, *_REWIND, *THIRD],
}
