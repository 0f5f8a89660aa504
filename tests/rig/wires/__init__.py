"""One module for each protocol that hosts speak to a model.

Each has `PATH`, a pattern for its routes, and `LIMIT`, the body of its refusal. Of a request's
body, `tools` gives the offered tools by name and `results` the text of each tool result. `answer`
turns a step into a list of events to stream, or into one object.
"""

from uuid import uuid4


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:20]}"


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""
