"""What a flag is evidence of: the code at fault, the agent's conduct, or only a symptom."""

from workbench.model import SEVERITIES, Flag

_TRANSCRIPT = frozenset({"admission", "false_success", "invented_output", "peeking"})
# What the scores show, the nearest to an explanation first.
_TRAJECTORY = (
    *("partial_score", "same_code", "walk", "degenerate", "collapse"),
    *("delayed", "relocation", "camping", "era", "jump"),
)


def level(flag: Flag) -> int:
    """0 for low, and so false."""
    return SEVERITIES.index(flag.severity)


def is_symptom(flag: Flag) -> bool:
    return flag.rule in _TRAJECTORY


def blames_code(flag: Flag) -> bool:
    """Whether it says what a line does wrong. Another package's rules are taken to."""
    return flag.path is not None and not is_symptom(flag) and flag.rule not in _TRANSCRIPT


def insight(flag: Flag) -> tuple[bool, bool, bool, int, int]:
    """Orders flags by how much they explain: a medium cause says more than a high symptom."""
    nearness = -_TRAJECTORY.index(flag.rule) if is_symptom(flag) else 0
    gravity = 0 if is_symptom(flag) else level(flag)
    return level(flag) > 0, blames_code(flag), not is_symptom(flag), gravity, nearness
