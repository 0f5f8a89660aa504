"""OpenAI's Responses API."""

import json

from rig.script import Call, find_tool, require_tool
from rig.wires import new_id, text_of

PATH = "/responses$"
LIMIT = {"error": {"type": "usage_limit_reached", "message": "Limit reached"}}


def tools(body):
    found = {}
    for holder in (body, *body.get("input", [])):
        for spec in holder.get("tools") or []:
            if spec["type"] == "namespace":
                for tool in spec["tools"]:
                    found[f"{spec['name']}__{tool['name']}"] = tool | {"namespace": spec["name"]}
            else:
                found[spec.get("name", spec["type"])] = spec
    return found


def results(body):
    return [text_of(item["output"]) for item in body["input"] if "output" in item]


def answer(step, body):
    items = []
    if step.text:
        message = {"type": "message", "role": "assistant", "id": new_id("msg")}
        phase = "commentary" if isinstance(step, Call) else "final_answer"
        content = [{"type": "output_text", "text": step.text}]
        items.append(message | {"phase": phase, "content": content})
    if isinstance(step, Call):
        items.append(_call(step, tools(body)))
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    response = {"id": new_id("resp")}
    return [
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def _call(call, offered):
    if not find_tool(offered, call.tool):  # In code mode, tools are called from JavaScript.
        call = Call("exec", _script(call))
    tool = offered[require_tool(offered, call.tool)]
    item = {key: tool[key] for key in ("name", "namespace") if key in tool}
    item["call_id"] = new_id("call")
    if tool["type"] == "custom":
        return item | {"type": "custom_tool_call", "id": new_id("ctc"), "input": call.args}
    return item | {"type": "function_call", "id": new_id("fc"), "arguments": json.dumps(call.args)}


def _script(call):
    function = f"tools.{call.tool}"
    if call.tool.startswith("mem_"):  # The host puts the server's name in front.
        function = f"tools[ALL_TOOLS.find(t => t.name.endsWith({json.dumps(call.tool)})).name]"
    return f"text(await {function}({json.dumps(call.args)}));"
