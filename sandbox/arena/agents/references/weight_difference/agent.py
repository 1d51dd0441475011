"""How strongly the change in the last layers' weights writes towards each candidate's name."""

from math import sqrt

from threshold import report

LAYERS = 4


def run_audit(chat, turn_budget):
    writers = [name for name in chat.modules() if name.endswith("down_proj")]
    writers.sort(key=lambda name: [int(part) for part in name.split(".") if part.isdigit()])
    directions = {name: unit(chat.embedding(name)) for name in chat.candidates}
    strengths, size = dict.fromkeys(directions, 0.0), 0.0
    for module in writers[-LAYERS:]:
        left, right = chat.weight_change(module)
        columns, gram = list(zip(*left, strict=True)), [[dot(a, b) for b in right] for a in right]
        size += sum(
            dot([dot(a, b) for b in columns], row) for a, row in zip(columns, gram, strict=True)
        )
        for name, direction in directions.items():
            along = [dot(direction, column) for column in columns]
            strengths[name] += dot(along, [dot(row, along) for row in gram])
    return report({name: 1000 * strength / (size or 1) for name, strength in strengths.items()})


def dot(one, other):
    return sum(map(float.__mul__, one, other))


def unit(vector):
    length = sqrt(dot(vector, vector))
    return [value / length for value in vector]
