import re

from rig.scenes.story import *

OPENING = [See("Trust this folder"), Press("Enter"), See("Ask Codex")]
UNATTENDED = "--sandbox danger-full-access --ask-for-approval never"
ASIDE = "Generate a concise, single-line task title"
LEFT_OUT = r'^.{0,180}("type":"(world_state|token_\w+|thread_settings_\w+)"|"role":"developer")'

_PLAN_MODE = [Start(), Type("/plan"), See("Plan mode")]
_SPAWN = Call("spawn_agent", {"task_name": "tester", "message": BRIEF, "fork_turns": "none"})

SCENES = COMMON | {
    "question": [*_PLAN_MODE, *asking(choices("message_user__request_user_input", id="rate"))],
    "plan": [
        *_PLAN_MODE,
        *(Type(PROMPT), Say(f"<proposed_plan>\n{PLAN}\n</proposed_plan>"), See(PLAN)),
    ],
    "background": [*first(Call("exec_command", {"cmd": SLOW_TEST, "yield_time_ms": 500})), JUDGED],
    "timeout": first(Call("exec_command", {"cmd": HANGING_TEST, "yield_time_ms": 5000})),
    "sub-agent": first(_SPAWN, *side_by_side(Call("wait_agent"))),
    "compaction": [*first(), Type("/compact"), Say(SUMMARY), See("compacted"), *SECOND],
    "fork": [*first(), Type("/fork"), See("forked"), Press("Enter"), See("Ask Codex"), *SECOND],
    "rewind": [
        *(*first(), *SECOND, Press("Escape Escape Enter")),
        *(See("reverted"), Press("C-u"), See("Ask Codex"), *THIRD),
    ],
}


def mend(files):
    """A file that goes on from another names the place by an ordinal, and by a byte offset."""
    oldest = files[min(files)].encode()

    def with_new_offset(match):
        later = (
            m
            for m in re.finditer(rb'(?m)^.*?"ordinal":(\d+)', oldest)
            if int(m[1]) >= int(match[2])
        )
        return f"{match[1]}{next((m.start() for m in later), len(oldest))}"

    place = r'("end_ordinal_exclusive":(\d+),"end_byte_offset":)\d+'
    return {name: re.sub(place, with_new_offset, text) for name, text in files.items()}
