import json

from rig.scenes.story import *

OPENING = [See("Auto-approve")]
BESIDE = [".cline/data/sessions/*/*.json"]

_ASKING = [Call("ask_question", {"question": text, "options": OPTIONS}) for text in QUESTIONS]
_AGENT = Call("spawn_agent", {"task": BRIEF, "systemPrompt": "Test."})
# It keeps no checkpoints before the first commit.
_COMMIT = Shell("git add . && git -c user.name=dev -c user.email=dev@example.com commit -qm Start")

SCENES = COMMON | {
    "question": [Start(), *asking(_ASKING)],
    "plan": Unwritten([Start("--plan"), *exchange(PROMPT, Say(PLAN))]),
    "background": NOT_RECORDED,
    "timeout": first(Shell(HANGING_TEST)),
    "user's command": NONE,
    "interruption": interruption()[:-1],  # The screen does not say so.
    "sub-agent": first(_AGENT, *SUB_AGENT),
    "compaction": [*first(), Type("/compact"), See("(?i)compact(ed|ion)"), *SECOND],
    "fork": [
        *first(),
        Type("/fork"),
        See("to confirm"),
        Press("Enter"),
        See("(?i)forked"),
        *SECOND,
    ],
    "rewind": Unwritten(
        [
            *(*first(_COMMIT), *SECOND, Type("/undo"), See("Restore to Check"), Press("Enter")),
            *(See("Restore chat only"), Press("Enter"), See(f"─\n❯ {SECOND_PROMPT}")),
            *(Press("C-u"), *THIRD),
        ]
    ),
}


def mend(files):
    return {
        name: json.dumps({k: v for k, v in json.loads(text).items() if k != "system_prompt"})
        for name, text in files.items()
    }
