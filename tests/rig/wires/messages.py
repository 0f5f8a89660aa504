"""Anthropic's Messages API."""

import json

from rig.script import Call, require_tool
from rig.wires import new_id, text_of

PATH = "/messages$"
LIMIT = {"type": "error", "error": {"type": "rate_limit_error", "message": "Limit reached"}}


def tools(body):
    return {tool["name"]: tool for tool in body.get("tools") or []}


def results(body):
    lists = (m["content"] for m in body["messages"] if isinstance(m["content"], list))
    found = (b["content"] for blocks in lists for b in blocks if b["type"] == "tool_result")
    return [text_of(content) for content in found if "'tool_reference'" not in str(content)]


def answer(step, body):
    blocks = []
    if step.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}))
    if isinstance(step, Call):
        name = require_tool(tools(body), step.tool)
        start = {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(step.args)}))
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": body["model"]}
    events = [{"type": "message_start", "message": message | {"content": [], "usage": usage}}]
    for index, (start, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if isinstance(step, Call) else "end_turn"}
    ending = [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return events + ending
