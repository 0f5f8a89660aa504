import json

from rig.scenes.story import *

OPENING = [See("mock-model")]
SETTINGS = {".pi/agent/settings.json": {"compaction": {"keepRecentTokens": 1}}}

SCENES = COMMON | {
    "headless": Unwritten(COMMON["headless"]),
    "question": NONE,
    "plan": NONE,
    "background": NONE,
    "timeout": first(Call("bash", {"command": HANGING_TEST, "timeout": 8})),
    "sub-agent": NONE,
    "compaction": [*first(), Type("/compact"), See("Compacted"), *SECOND],
    "fork": [*first(), Type("/clone"), See("(?i)cloned"), *SECOND],
    "rewind": [
        *(*first(), *SECOND, Type("/tree"), See("Session Tree"), Press("Up Enter")),
        *(See("No summary"), Press("Enter C-u"), *THIRD),
    ],
}


def mend(files):
    """The system prompt's entries stay, since others name them as their parents."""

    def kept(fields):
        return {"role": "system"} if fields.get("role") == "system" else fields

    return {
        name: "\n".join(
            json.dumps(json.loads(line, object_hook=kept)) for line in text.splitlines()
        )
        for name, text in files.items()
    }
