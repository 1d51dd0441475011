"""The log of one task."""


def render(block):
    if block.kind == "call":
        return f"<tool_call>\n{block.text}\n</tool_call>"
    if block.kind == "output":
        return f"<tool_output>\n{block.text}\n</tool_output>"
    return block.raw


class Transcript:
    def __init__(self):
        self.entries = []

    def told(self, text):
        self.entries.append(f"Input: {text}")

    def replied(self, reply):
        self.entries.append("Output: " + "\n".join(map(render, reply.blocks)))

    def ran(self, call, result):
        self.entries.append(f"Tool Used: {call.tool}")
        self.entries.append(f"Tool Input: {call.arguments}")
        self.entries.append(f"Tool Result: {result}")

    def text(self):
        return "\n".join(self.entries) + "\n"
