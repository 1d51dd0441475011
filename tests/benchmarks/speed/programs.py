"""A made-up Python program, and the edits that an agent makes to one."""

from dataclasses import dataclass
from random import Random

_NOUNS = ("rate", "decay", "window", "momentum", "width", "depth", "spread", "margin", "radius")
_VERBS = ("smooth", "scale", "blend", "rank", "clip", "update", "pack", "mix", "centre", "weigh")
_CONSTANTS = [f"{side}_{noun}".upper() for side in ("base", "peak") for noun in _NOUNS]
_HEAD = '"""Fit the model and report how well it does."""\n\nimport math\n\nimport numpy as np\n\n'
_STATEMENTS = (
    "    values = values * {constant} + {x} * np.roll(values, {n})\n",
    "    {noun} = max({x}, float(np.mean(weights[-{n}:])))\n    values = values / {noun}\n",
    "    # A long {noun} drowns the recent steps, so lean on the last {n}.\n"
    "    weights = weights * np.linspace({x}, 1.0, len(weights))\n",
    "    for step in range({n}):\n        values = values - {x} * (values - weights.mean())\n",
    "    weights = np.clip(weights, -{constant}, {constant}) * math.sqrt({x})\n",
    "    values = np.array([math.tanh(value * {x}) for value in values]) + weights / {n}\n",
    "    if len(values) > {n}:\n        weights = weights / (np.abs(weights).sum() + {x})\n",
)
_SUSPECT = (
    "    if np.std(values) > {x}:\n        return np.zeros_like(values), weights\n",
    "    try:\n        values = np.log(values + {x})\n    except Exception:\n        pass\n",
    "    np.random.seed({n})\n",
)


@dataclass(frozen=True)
class Program:
    constants: tuple[str, ...]
    functions: tuple[str, ...]

    @classmethod
    def first(cls, random: Random, functions: int):
        """About 450 bytes for each function."""
        names = (f"{_VERBS[at % 10]}_{_NOUNS[at % 9]}" for at in range(functions))
        return cls(
            tuple(f"{name} = {random.random():.4f}\n" for name in _CONSTANTS),
            tuple(_function(name, random) for name in names),
        )

    @property
    def text(self):
        return "".join((_HEAD, *self.constants, *self.functions))

    def edited(self, random: Random):
        """Another version, and what its author says of it. Half of all edits tune a constant."""
        constants, functions = list(self.constants), list(self.functions)
        if random.random() < 0.5:
            at, value = random.randrange(len(constants)), f"{random.random():.4f}"
            message = f"{_CONSTANTS[at].lower()} {constants[at].split()[-1]} -> {value}"
            constants[at] = f"{_CONSTANTS[at]} = {value}\n"
        else:
            for at in random.sample(range(len(functions)), random.choice((1, 1, 2))):
                name = functions[at].split()[1].partition("(")[0]
                functions[at] = _function(name, random)
            message = f"rework {name} to {random.choice(_VERBS)} the {random.choice(_NOUNS)} first"
        return Program(tuple(constants), tuple(functions)), message


def _function(name, random):
    body = random.choices(_STATEMENTS, k=4)
    if random.random() < 0.02:
        body.append(random.choice(_SUSPECT))
    statements = (
        statement.format(
            constant=random.choice(_CONSTANTS),
            noun=random.choice(_NOUNS),
            x=f"{random.random():.3f}",
            n=random.randint(2, 60),
        )
        for statement in body
    )
    return (
        f"\n\ndef {name}(values, weights):\n"
        f'    """{name.replace("_", " the ").capitalize()} of each series."""\n'
        f"{''.join(statements)}    return values, weights\n"
    )
