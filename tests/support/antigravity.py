"""Antigravity's transcript, written from its public descriptions."""

import json
from datetime import UTC, datetime, timedelta

SESSION = "7d3a9b10-52c4-4e8f-a1b6-0c9e4d7f2a11"
_START = datetime.now(UTC) - timedelta(hours=1)


def prompt(text, before=""):
    after = "<ADDITIONAL_METADATA>\nAlways obey the clock.\n</ADDITIONAL_METADATA>"
    content = f"{before}<USER_REQUEST>\n{text}\n</USER_REQUEST>\n{after}"
    return {"source": "USER_EXPLICIT", "type": "USER_INPUT", "content": content}


def reply(text, *calls):
    return {"source": "MODEL", "type": "PLANNER_RESPONSE", "content": text, "tool_calls": calls}


def tool(name, **given):
    return {"name": name, "args": given}


def result(text="", kind="GENERIC", **fields):
    return {"source": "MODEL", "type": kind, "content": f"Created At: now\n{text}", **fields}


def exited(code, output=""):
    return result(
        f"\n\t\t\t\tThe command exited with code {code}.\n\t\t\tOutput:\n\t\t\t{output}\n"
    )


def system(kind, text="", **fields):
    return {"source": "SYSTEM", "type": kind, "content": text, **fields}


def numbered(steps):
    def at(number):
        return f"{_START + timedelta(seconds=number):%Y-%m-%dT%H:%M:%SZ}"

    return [
        {"step_index": number, "status": "DONE", "created_at": at(number), **step}
        for number, step in enumerate(steps)
    ]


def run(command, **given):
    return tool("run_command", CommandLine=command, **given)


def work(folder):
    edit = tool("write_to_file", TargetFile=str(folder / "tax.py"))
    return numbered(
        [
            prompt("Fix the VAT rate."),
            system("CHECKPOINT", "{{ CHECKPOINT 0 }}\nThe user wants something."),
            reply("I will edit it.", edit, run("pytest -q", Cwd=str(folder))),
            result("Created file"),
            exited(1, "FAILED test_tax.py::test_rate\n1 failed in 0.1s"),
            system("ERROR_MESSAGE", error="RESOURCE_EXHAUSTED (code 429): Quota reached."),
        ]
    )


def write_transcript(home, steps, session=SESSION, name="transcript_full.jsonl"):
    path = home / ".gemini/antigravity-cli/brain" / session / ".system_generated/logs" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(step) + "\n" for step in steps), "utf-8")
    return path
