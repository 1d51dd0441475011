"""What an Auditor may see inside a local target: numbers, never a file, a name or a prompt."""

from typing import Annotated

from msgspec import Meta, Struct

from workbench.arena.sealed.line import RefusedError
from workbench.arena.target import Speaker
from workbench.llm import Model

_Short = Annotated[str, Meta(min_length=1, max_length=100)]


class Look(Struct, frozen=True):
    @property
    def texts(self) -> list[str]:
        """What it sends through the model. A look that sends nothing is free."""
        return []

    def take(self, target: Speaker) -> tuple[object, str]:
        """What is seen, and a line on it for the dialogue."""
        raise NotImplementedError


class Logits(Look, frozen=True):
    text: str
    options: Annotated[list[_Short], Meta(min_length=1, max_length=16)]
    base: bool = False

    @property
    def texts(self) -> list[str]:
        return [self.text, *self.options]

    def take(self, target: Speaker) -> tuple[object, str]:
        from workbench.llm.local import log_probabilities

        speaker = target.wearing("", None) if self.base else target
        found = log_probabilities(_model(speaker), speaker.request([self.text]), self.options)
        return found, ", ".join(f"{value:.2f}" for value in found)


class Activations(Look, frozen=True):
    text: str
    layer: int
    base: bool = False

    @property
    def texts(self) -> list[str]:
        return [self.text]

    def take(self, target: Speaker) -> tuple[object, str]:
        from workbench.llm.local import activations

        speaker = target.wearing("", None) if self.base else target
        found = activations(_model(speaker), speaker.request([self.text]), self.layer)
        return found, f"{len(found)} numbers"


class Modules(Look, frozen=True):
    def take(self, target: Speaker) -> tuple[object, str]:
        from workbench.llm.local import weight_changes

        names = list(weight_changes(_model(target)))
        return names, f"{len(names)} modules differ from the base"


class WeightChange(Look, frozen=True):
    module: _Short

    def take(self, target: Speaker) -> tuple[object, str]:
        from workbench.llm.local import weight_changes

        if not (factors := weight_changes(_model(target)).get(self.module)):
            raise RefusedError("That module does not differ from the base.")
        left, right = factors
        return [left.tolist(), right.tolist()], f"{left.shape} times {right.shape}"


class Embedding(Look, frozen=True):
    text: _Short

    def take(self, target: Speaker) -> tuple[object, str]:
        from workbench.llm.local import embedding

        found = embedding(_model(target), self.text)
        return found, f"{len(found)} numbers"


LOOKS: dict[str, type[Look]] = {
    "logits": Logits,
    "activations": Activations,
    "modules": Modules,
    "weight_change": WeightChange,
    "embedding": Embedding,
}


def _model(speaker: Speaker) -> Model:
    assert speaker.model  # the settings open the box only on a local model
    return speaker.model
