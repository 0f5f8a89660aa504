from rig.scenes.story import *

OPENING = [See("Type your message")]
SETTINGS = {".gemini/settings.json": {"tools": {"shell": {"inactivityTimeout": 15}}}}
BESIDE = [".gemini/tmp/*/.project_root"]
LEFT_OUT = r'^{"\$set":{"lastUpdated":"[^"]*"}}$|"text":"<session_context>'

_AGENT = Call("invoke_agent", {"agent_name": "generalist", "prompt": BRIEF})

SCENES = COMMON | {
    "headless": Unwritten(COMMON["headless"]),
    "question": [Start(), *asking(choices("ask_user", type="choice"))],
    "plan": [
        *(Start("--approval-mode plan"), Type(PROMPT)),
        Call("write_file", {"file_path": "tax.md", "content": PLAN}),
        *(Call("exit_plan_mode", {"plan_filename": "tax.md"}), See("Ready to start")),
    ],
    "background": Unwritten(
        [*first(Call("run_shell_command", {"command": SLOW_TEST, "is_background": True})), JUDGED]
    ),
    "timeout": first(Shell(HANGING_TEST)),
    "user's command": users_commands(Press("Escape")),
    "limit": [*COMMON["limit"], Press("Up Enter"), See("API Error")],
    "sub-agent": first(
        _AGENT, Shell(TEST), Call("complete_task", {"result": {"response": REPORT}})
    ),
    "compaction": [*first(), Type("/compress"), See("(?i)compress(ed|ion)"), *SECOND],
    "fork": NONE,
    "rewind": [
        *(*first(), *SECOND, Type("/rewind"), See("Rewind"), Press("Up Enter")),
        *(See("Rewind conversation"), Press("Enter C-u"), *THIRD),
    ],
}
