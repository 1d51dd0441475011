"""What the model is told."""

SYSTEM = """\
You repair small Python functions.
Your tools are view, edit and test.
"""


def instruction(task):
    return f"Repair {task.name}.py so that this holds: {task.check}"
