"""The agent's tools, over one file held in memory."""


class Workspace:
    def __init__(self, task):
        self.source = f"def {task.name}({task.parameters}):\n    return {task.broken}\n"
        self.check = task.check
        self.tools_run = []

    def run(self, call):
        self.tools_run.append(call.tool)
        tools = {"view": self.view, "edit": self.edit, "test": self.test}
        return tools[call.tool](**call.arguments)

    def view(self):
        return self.source.rstrip()

    def edit(self, old, new):
        self.source = self.source.replace(old, new)
        return "edited"

    def test(self):
        return "1 passed" if self.passes() else "1 failed"

    def passes(self):
        names = {}
        exec(self.source, names)
        return bool(eval(self.check, names))
