from rig.scenes.story import *

OPENING = [See("Type your message")]

_SHELL = "run_shell_command"
_AGENT = Call("agent", {"description": "Test", "prompt": BRIEF, "run_in_background": False})

SCENES = COMMON | {
    "headless": Unwritten(COMMON["headless"]),
    "question": [Start(), *asking(choices("ask_user_question", multiSelect=False))],
    "plan": [
        *(Start("--approval-mode plan"), Type(PROMPT)),
        *(Call("exit_plan_mode", {"plan": PLAN}), See("proceed")),
    ],
    "background": first(Call(_SHELL, {"command": SLOW_TEST, "is_background": True})) + NOTIFIED,
    "timeout": first(Call(_SHELL, {"command": HANGING_TEST, "timeout": 5000})),
    "user's command": Unwritten(users_commands(Press("Escape"))),
    "sub-agent": first(_AGENT, *SUB_AGENT),
    "compaction": [
        *(*first(), Type("/compress"), Say(f"<state_snapshot>{SUMMARY}</state_snapshot>")),
        *(See("compressed"), *SECOND),
    ],
    "fork": [
        *COMMON["headless"],
        *(Headless(SECOND_PROMPT, "--continue --fork-session"), Say(SECOND_REPLY)),
    ],
    "rewind": [
        *(*first(), *SECOND, Press("Escape Escape"), See("Rewind"), Press("Enter")),
        *(See("onversation"), Press("Enter C-u"), *THIRD),
    ],
}
