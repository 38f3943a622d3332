"""Tools as plain text, for a back end that has none of its own. `replies.calls_in` reads the calls."""

import json

from skills.shapes import Message, Request

TOOLS = """

Before you answer, you may use these tools. To call one, reply with only {"tool": NAME, "arguments": {...}}, and its \
result is sent to you.
"""


def in_plain_text(request: Request) -> list[Message]:
    """A system message, then the user's and the assistant's by turns, which is all that some chat templates take."""
    messages: list[Message] = []
    for message in request.messages:
        role = "user" if message.role == "tool" else message.role
        calls = [f'{{"tool": {json.dumps(call.name)}, "arguments": {call.arguments}}}' for call in message.calls]
        text = "\n".join(filter(None, [message.text, *calls]))
        if messages and messages[-1].role == role:
            messages[-1].text += f"\n\n{text}"
        else:
            messages.append(Message(role=role, text=text))
    if request.tools:
        messages[0].text += TOOLS + "\n".join(map(json.dumps, request.tools))
    return messages
