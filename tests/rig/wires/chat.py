"""OpenAI's Chat Completions API."""

import json

from rig.script import Call, require_tool
from rig.wires import new_id, text_of

PATH = "/chat/completions$"
_SPENT, _WHY = "insufficient_quota", "You exceeded your current quota. It will reset at midnight."
LIMIT = {"error": {"type": _SPENT, "code": _SPENT, "message": _WHY}}


def tools(body):
    return {tool["function"]["name"]: tool for tool in body.get("tools") or []}


def results(body):
    return [text_of(m["content"]) for m in body["messages"] if m["role"] == "tool"]


def answer(step, body):
    message = {"role": "assistant", "content": step.text}
    if isinstance(step, Call):
        call = {"name": require_tool(tools(body), step.tool), "arguments": json.dumps(step.args)}
        message["tool_calls"] = [
            {"index": 0, "id": new_id("call"), "type": "function", "function": call}
        ]
    head = {"id": new_id("chatcmpl"), "created": 0, "model": body["model"]}
    usage = {"usage": {"prompt_tokens": 5000, "completion_tokens": 10, "total_tokens": 5010}}
    end = {"index": 0, "finish_reason": "tool_calls" if isinstance(step, Call) else "stop"}
    if not body.get("stream"):
        return head | usage | {"object": "chat.completion", "choices": [end | {"message": message}]}
    head["object"] = "chat.completion.chunk"
    return [
        head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        head | usage | {"choices": [end | {"delta": {}}]},
        "[DONE]",
    ]
