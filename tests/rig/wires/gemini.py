"""Google's generateContent API."""

from rig.script import Call, require_tool

PATH = ":(streamG|g)enerateContent$"
_QUOTA = {
    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
}
LIMIT = {
    "error": {
        "code": 429,
        "status": "RESOURCE_EXHAUSTED",
        "message": "You exceeded your current quota.",
        "details": [_QUOTA],
    }
}


def tools(body):
    groups = body.get("tools") or []
    return {tool["name"]: tool for g in groups for tool in g.get("functionDeclarations", [])}


def results(body):
    parts = (part for content in body["contents"] for part in content["parts"])
    found = (part["functionResponse"]["response"] for part in parts if "functionResponse" in part)
    return [str(result.get("output", result.get("error", result))) for result in found]


def answer(step, body):
    parts = [{"text": step.text}] if step.text else []
    if isinstance(step, Call):
        name = require_tool(tools(body), step.tool)
        parts.append({"functionCall": {"name": name, "args": step.args}})
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 10, "totalTokenCount": 1010}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    whole = {"candidates": [candidate], "usageMetadata": usage}
    return [whole] if body["stream"] else whole
