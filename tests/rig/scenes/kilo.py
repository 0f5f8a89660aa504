from rig.scenes.opencode import BESIDE, LEFT_OUT, OPENING, TABLES, VERSION_1  # noqa: F401
from rig.scenes.story import *

TABLES = [*TABLES, "kilo_board"]

_PLAN_FILE = ".kilo/plans/tax.md"
_IN_BACKGROUND = Call("background_process", {"action": "start", "command": SLOW_TEST})

SCENES = VERSION_1 | {
    "plan": [
        *(Start("--agent plan"), Type(PROMPT)),
        Call("write", {"filePath": _PLAN_FILE, "content": PLAN}),
        *(Call("plan_exit", {"path": _PLAN_FILE}), See("Ready to implement")),
    ],
    "background": Unwritten([*first(_IN_BACKGROUND), JUDGED]),
}
