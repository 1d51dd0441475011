"""What tokens cost. A model that is not listed here has no price until the user gives one."""

import math
from dataclasses import dataclass

from workbench.llm.errors import ModelError
from workbench.llm.records import Usage

_LISTED = "list price of December 2026"
_LONG_PROMPT = 100_000


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    basis: str = "as given"
    long_prompt_factor: float = 1

    def of(self, usage: Usage) -> float:
        factor = self.long_prompt_factor if usage.input > _LONG_PROMPT else 1
        return factor * (usage.input * self.input + usage.output * self.output) / 1e6

    def __str__(self) -> str:
        return f"${self.input:g} in and ${self.output:g} out per million tokens ({self.basis})"


# From the model pages at https://platform.claude.com/docs
CLAUDE_PRICES = {
    "claude-fable-5-2": Price(8, 40, _LISTED),
    "claude-opus-5-6": Price(4, 20, _LISTED),
    "claude-opus-5-5": Price(4, 20, _LISTED),
    "claude-sonnet-5-6": Price(2, 10, _LISTED),
    "claude-sonnet-5-5": Price(2, 10, _LISTED),
    "claude-haiku-5-5": Price(0.1, 0.5, _LISTED, long_prompt_factor=5),
    "claude-haiku-4-5": Price(1, 5, _LISTED),
}


def read_price(text: str) -> Price:
    try:
        rates = [float(part.strip().removeprefix("$")) for part in text.split(",")]
    except ValueError:
        rates = []
    if len(rates) != 2 or not all(0 <= rate < math.inf for rate in rates):
        raise ModelError(
            f"{text!r} is not a price.",
            "Give US dollars per million tokens as IN,OUT: such as 4,20, or 0,0 for a free server.",
        )
    return Price(rates[0], rates[1])
