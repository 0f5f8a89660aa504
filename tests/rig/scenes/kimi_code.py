from rig.scenes.story import *

OPENING = [See("Trust this folder"), Press("Enter"), See("context")]
UNATTENDED = "--yolo"
BESIDE = [".kimi-code/sessions/*/*/state.json"]
LEFT_OUT = (
    r'"type":"(profile\.bind|llm\.tools_snapshot|usage\.record|token_counting\.\w+)"|"injection"'
)

_IN_BACKGROUND = {"command": SLOW_TEST, "run_in_background": True, "description": "Test"}
_GOAL_MET = Call("UpdateGoal", {"status": "complete"})

SCENES = COMMON | {
    "headless": Unwritten(COMMON["headless"]),
    "headless, with a goal": Unwritten([Headless(f"/goal {PROMPT}"), _GOAL_MET, Say(REPLY)]),
    "question": [Start(), *asking(choices("AskUserQuestion"), "Enter Enter")],
    "plan": [
        *(Start("--plan"), Type(PROMPT), write_plan("Write", "path")),
        *(Call("ExitPlanMode"), See("Approve")),
    ],
    "background": first(Call("Bash", _IN_BACKGROUND)) + NOTIFIED,
    "timeout": first(Call("Bash", {"command": HANGING_TEST, "timeout": 5})),
    "sub-agent": first(Call("Agent", {"description": "Test", "prompt": BRIEF}), *SUB_AGENT),
    "compaction": [*first(), Type("/compact"), Say(SUMMARY), See("Compaction complete"), *SECOND],
    "fork": [*first(), Type("/fork"), See("(?i)forked"), *SECOND],
    "rewind": [*first(), *SECOND, Type("/undo 1"), Press("C-u"), *THIRD],
}
