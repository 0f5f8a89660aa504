from rig.scenes.story import *

OPENING = [See("Do you trust"), Press("Enter"), See("commands")]
LEFT_OUT = r'"type":"(system\.message|model\.\w+|session\.(usage_\w+|shutdown))"'

_RUN = {"description": "Run it"}
_FORM = {"properties": {"rate": {"type": "string", "title": "Rate", "enum": OPTIONS}}}
_ASK = [Call("ask_user", {"message": text, "requestedSchema": _FORM}) for text in QUESTIONS]
_AGENT = Call("task", _RUN | {"prompt": BRIEF, "agent_type": "task", "name": "tester"})
_SETTLE = Press("End " * 6 + "C-u")  # It drops the keys that come while it loads a session.

SCENES = COMMON | {
    "typed, in autopilot": [
        Headless(PROMPT, "--autopilot --allow-all-tools"),
        *(*MENDING[:2], Say("Mended."), MENDING[2], Call("task_complete", {"summary": REPLY})),
    ],
    "headless": Unwritten(COMMON["headless"]),
    "question": [Start(), *asking(_ASK)],
    "plan": [Start("--plan"), Type(PROMPT), Call("exit_plan_mode", {"summary": PLAN}), See(PLAN)],
    "background": first(Call("bash", _RUN | {"command": SLOW_TEST, "mode": "async"})) + NOTIFIED,
    "timeout": first(Call("bash", _RUN | {"command": HANGING_TEST, "initial_wait": 5})),
    "interruption": interruption("C-c"),
    "sub-agent": first(_AGENT, *SUB_AGENT),
    "compaction": [*first(), Type("/compact"), Say(SUMMARY), See("Compaction completed"), *SECOND],
    "fork": [*first(), Type("/fork"), See("(?i)forked"), _SETTLE, *SECOND],
    "rewind": [
        *first(),
        *SECOND,
        Type("/rewind"),
        See("Rewind"),
        Press("Enter Enter"),
        _SETTLE,
        *THIRD,
    ],
}
