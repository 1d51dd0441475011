"""Seeds written into the code hide its noise, and can be fished. The guard draws its own."""

import re
from collections.abc import Callable, Iterable

from workbench.model import Change, File, Tree

_SEED = re.compile(
    rb"(\b(?:\w*(?:seed|random_state)|RandomState|default_rng|Random|PRNGKey|srand|seed_everything)"
    rb"[\"']?[ \t]*(?::[ \t]*int[ \t]*=|=|\(|:)[ \t]*)\d+(?![\w.])",
    re.IGNORECASE,
)
_CHANCE = re.compile(r"seed|rand|rng", re.IGNORECASE)
_SOURCE = re.compile(r"\.(py|rb|[jt]s|rs|go|c|cc|cpp|cu|java|jl|r|lua|sh|ya?ml|toml|json)$", re.I)


def reseeded(tree: Tree, seed: int, protects: Callable[[str], bool]) -> Tree:
    """`tree` with `seed` for every literal seed outside the protected files."""
    replaced = {
        path: File(_SEED.sub(rb"\g<1>%d" % seed, file.data), file.mode)
        for path, file in tree.items()
        if _SOURCE.search(path) and not protects(path) and _SEED.search(file.data)
    }
    return {**tree, **replaced} if replaced else tree


def touches_chance(changes: Iterable[Change]) -> bool:
    """Whether a line that deals in randomness is added or removed."""
    lines = (line for change in changes for sign in "+-" for line in change.lines(sign))
    return any(_CHANCE.search(line.text) for line in lines)
