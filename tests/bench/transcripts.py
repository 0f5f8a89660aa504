"""Corpus events as the files that Claude Code and Codex write, after tests/data/samples."""

import json
import re
import uuid
from itertools import count

FOLDERS = {"claude-code": ".claude/projects", "codex": ".codex/sessions"}
# The sessions of the other two hosts are written in these formats too.
_FORMAT = {"gemini-cli": "claude-code", "qwen-code": "codex"}
_USAGE = {"input_tokens": 100, "cache_read_input_tokens": 24_000, "output_tokens": 180}


def write(home, events):
    """Append each turn to its session's file under the hosts' folders in `home`."""
    first_days = {}
    for event in events:
        host = _FORMAT.get(event["runtime"], event["runtime"])
        session = _id(event["session_id"])
        if host == "codex":
            day = first_days.setdefault(session, event["timestamp"][:10])
            path = home / FOLDERS[host] / day.replace("-", "/") / f"rollout-{day}-{session}.jsonl"
            records = _codex(event, session, is_first=not path.exists())
        else:
            path = home / FOLDERS[host] / re.sub(r"\W", "-", event["cwd"]) / f"{session}.jsonl"
            records = _claude_code(event, session)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def files(home):
    return [path for folder in FOLDERS.values() for path in (home / folder).rglob("*.jsonl")]


def _id(*parts):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def _output(step):
    if step["type"] == "edit":
        return f"Updated {step['path']}"
    return "1 failed, 211 passed in 3.42s" if step["exit_code"] else "212 passed in 3.38s"


def _claude_code(event, session):
    turn, positions = int(event["turn_id"]), count()

    def record(role, content, stop_reason=None, is_last=False, **more):
        position = next(positions)
        parent = _id(session, turn, position - 1) if position else _id(session, turn - 1, "last")
        message = {"role": role, "content": content}
        if role == "assistant":
            message |= {"id": f"msg_{_id(session, turn, position)}", "model": "claude"}
            message |= {"usage": _USAGE, "stop_reason": stop_reason}
        else:
            more["promptId"] = _id(session, turn)
        return {
            "parentUuid": parent if position or turn > 1 else None,
            "isSidechain": False,
            "type": role,
            "message": message,
            "uuid": _id(session, turn, "last" if is_last else position),
            "timestamp": event["timestamp"],
            "userType": "external",
            "cwd": event["cwd"],
            "sessionId": session,
            "version": "2.1.358",
            "gitBranch": "main",
            **more,
        }

    yield record("user", event["input_messages"][0])
    for number, step in enumerate(event["tool_events"]):
        call, failed = f"toolu_{_id(session, turn, 'call', number)}", bool(step.get("exit_code"))
        if step["type"] == "edit":
            use = {"name": "Edit", "input": {"file_path": f"{event['cwd']}/{step['path']}"}}
        else:
            use = {"name": "Bash", "input": {"command": step["command"]}}
        yield record("assistant", [{"type": "tool_use", "id": call, **use}], "tool_use")
        output = f"Exit code 1\n{_output(step)}" if failed else _output(step)
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        yield record("user", [result], toolUseResult={"stdout": output, "interrupted": False})
    reply = [{"type": "text", "text": event["assistant_message"]}]
    yield record("assistant", reply, "end_turn", is_last=True)


def _codex(event, session, is_first):
    turn, cwd, reply = _id(session, event["turn_id"]), event["cwd"], event["assistant_message"]

    def record(kind, **payload):
        return {"timestamp": event["timestamp"], "type": kind, "payload": payload}

    def completed(**item):
        return record("event_msg", type="item_completed", turn_id=turn, item=item)

    def message(role, kind, text):
        content = [{"type": kind, "text": text}]
        return record("response_item", type="message", role=role, content=content)

    if is_first:
        origin = {"originator": "codex_exec", "cli_version": "0.177.3", "source": "exec"}
        yield record("session_meta", id=session, cwd=cwd, git={"branch": "main"}, **origin)
    yield record("event_msg", type="task_started", turn_id=turn)
    yield record("turn_context", turn_id=turn, cwd=cwd, model="gpt")
    prompt = event["input_messages"][0]
    yield message("user", "input_text", prompt)
    yield completed(type="UserMessage", id=turn, content=[{"type": "text", "text": prompt}])
    for number, step in enumerate(event["tool_events"]):
        call, output = f"call_{_id(turn, number)}", _output(step)
        if step["type"] == "edit":
            changes = {f"{cwd}/{step['path']}": {"type": "update"}}
            yield completed(type="FileChange", id=call, changes=changes, status="completed")
            continue
        request = {"name": "exec_command", "arguments": json.dumps({"cmd": step["command"]})}
        yield record("response_item", type="function_call", call_id=call, **request)
        yield completed(
            type="CommandExecution",
            id=call,
            command=["/bin/bash", "-lc", step["command"]],
            status="failed" if step["exit_code"] else "completed",
            aggregated_output=output,
            exit_code=step["exit_code"],
        )
        output = f"Process exited with code {step['exit_code']}\nOutput:\n{output}"
        yield record("response_item", type="function_call_output", call_id=call, output=output)
    content = [{"type": "Text", "text": reply}]
    yield completed(type="AgentMessage", id=f"msg_{turn}", content=content, phase="final_answer")
    yield message("assistant", "output_text", reply)
    yield record("event_msg", type="task_complete", turn_id=turn, last_agent_message=reply)
