"""One loaded model, and each thing that can be asked of it as a job for its batcher."""

import math
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from workbench.llm.errors import BadRequestError, ModelError
from workbench.llm.local.adapters import NO_ADAPTER, Adapter, Adapters
from workbench.llm.local.batching import Batcher, Run, Steps
from workbench.llm.local.chat import Chat, Tokens
from workbench.llm.local.network import Network, Query
from workbench.llm.local.packing import ATTENTION, Packer
from workbench.llm.records import Reply, Request, Turn, Usage

Matrix = NDArray[np.float32]
_MOST_CHARACTERS_A_TOKEN = 100  # a longer text is refused before it is read
_UNPACKED_CONTEXT = 8192


class Engine:
    def __init__(self, folder: Path) -> None:
        self._chat = Chat(folder)
        self._network = network = Network(folder)
        self._adapters = Adapters(network.weights)
        run, capacity = _quickest(network, self._chat.prompt("", (("user", "Is this right?"),)))
        self._context = min(getattr(network.config, "max_position_embeddings", capacity), capacity)
        ends = network.model.generation_config.eos_token_id
        self._ends = {self._chat.end, *(ends if isinstance(ends, list) else [ends])}
        self._batcher = Batcher(run, capacity)

    def reply(self, folder: Path | None, request: Request) -> Reply:
        temperature, most = request.temperature or 0, request.max_tokens
        if most < 1 or not 0 <= temperature < math.inf:
            raise ModelError("max_tokens is one or more, and a temperature is zero or more.")
        adapter, prompt = self._adapters.at(folder), self._prompt(request, 1)
        most = min(most, self._context - len(prompt))
        seed = secrets.randbits(64) if request.seed is None else request.seed % 2**64
        key = ("reply", adapter.digest, prompt, most, temperature, seed if temperature else None)
        steps = self._write(adapter, prompt, most, temperature, seed)
        written = self._batcher.result(key, steps, len(prompt) + most)
        done = written[-1] in self._ends
        return Reply(
            Turn("assistant", self._chat.decode(written[:-1] if done else written)),
            "done" if done else "cut_off",
            "stop" if done else "length",
            Usage(len(prompt), len(written)),
        )

    def log_probabilities(
        self, folder: Path | None, request: Request, options: Sequence[str]
    ) -> list[float]:
        encoded = tuple(map(self._chat.encode, options))
        if not all(encoded):
            raise BadRequestError("An option is empty.")
        if not encoded:
            return []
        size = sum(map(len, encoded))
        adapter, prompt = self._adapters.at(folder), self._prompt(request, size)
        key = ("options", adapter.digest, prompt, encoded)
        return list(self._batcher.result(key, _score(adapter, prompt, encoded), len(prompt) + size))

    def activations(self, folder: Path | None, request: Request, layer: int) -> list[float]:
        layers = self._network.config.num_hidden_layers
        if not -layers - 1 <= layer <= layers:
            raise BadRequestError(
                f"There is no layer {layer}: they go from {-layers - 1} to {layers}."
            )
        adapter, prompt = self._adapters.at(folder), self._prompt(request, 0)
        key = ("stream", adapter.digest, prompt, layer)
        steps = _read(Query(adapter, prompt, layer=layer))
        return self._batcher.result(key, steps, len(prompt)).tolist()

    def weight_changes(self, folder: Path | None) -> dict[str, tuple[Matrix, Matrix]]:
        factors = self._adapters.at(folder).factors
        return {name: (_copied(up.T), _copied(down.T)) for name, (down, up) in factors.items()}

    def embedding(self, text: str) -> list[float]:
        if not (tokens := self._chat.encode(text)):
            raise BadRequestError("An empty text has no first token.")
        return self._network.head.weight[tokens[0]].tolist()

    def _prompt(self, request: Request, room: int) -> Tokens:
        if request.tools or any(turn.calls or turn.results for turn in request.turns):
            raise ModelError("A local model cannot call tools.")
        if not request.turns:
            raise ModelError("The request has no message.")
        turns = tuple((turn.role, turn.text) for turn in request.turns)
        characters = len(request.system) + sum(len(text) for _, text in turns)
        if characters <= self._context * _MOST_CHARACTERS_A_TOKEN:
            prompt = self._chat.prompt(request.system, turns)
            if len(prompt) + room <= self._context:
                return prompt
        raise BadRequestError(f"The prompt is too long: the model holds {self._context:,} tokens.")

    def _write(
        self, adapter: Adapter, prompt: Tokens, most: int, temperature: float, seed: int
    ) -> Steps[Tokens]:
        chance = np.random.default_rng(seed)
        written: Tokens = ()
        while len(written) < most and not self._ends.intersection(written[-1:]):
            (rows,) = yield [Query(adapter, prompt + written)]
            logits = _finite(rows)[0].numpy()
            if temperature:  # Gumbel's way: rounding, which varies with the batch, seldom sways it
                logits = logits - temperature * np.log(chance.standard_exponential(len(logits)))
            written += (int(logits.argmax()),)
        return written


def _score(adapter: Adapter, prompt: Tokens, options: Sequence[Tokens]) -> Steps[list[float]]:
    answers = yield [Query(adapter, prompt + option[:-1], len(option)) for option in options]
    return [
        float(_finite(rows).log_softmax(-1)[range(len(option)), option].sum())
        for rows, option in zip(answers, options, strict=True)
    ]


def _read(query: Query) -> Steps[Tensor]:
    (rows,) = yield [query]
    return _finite(rows)[0].clone()


def _finite(rows: Tensor) -> Tensor:
    if not rows.sum().isfinite():
        raise BadRequestError("The model's numbers overflowed.", "Its adapter may be broken.")
    return rows


def _copied(matrix: Tensor) -> Matrix:
    return np.array(matrix.float().cpu().numpy())


@torch.inference_mode()
def _quickest(network: Network, sample: Tokens) -> tuple[Run, int]:
    """Packing and its capacity, if it gives what the plain way does. A recurrent layer does not."""
    queries = [Query(NO_ADAPTER, sample[:-2]), Query(NO_ADAPTER, sample[1:], 2)]
    queries.append(Query(NO_ADAPTER, sample))
    expected = torch.cat(network.one_by_one(queries))
    usual = network.model.config._attn_implementation
    tolerance = 1e-3 if network.head.weight.dtype == torch.float32 else 0.05
    with suppress(Exception):  # whatever an architecture does with arguments that it does not know
        network.model.set_attn_implementation(ATTENTION)
        packer = Packer(network)
        if (torch.cat(packer.run(queries)) - expected).norm() <= tolerance * expected.norm():
            return packer.run, packer.capacity
    network.model.set_attn_implementation(usual)
    return network.one_by_one, _UNPACKED_CONTEXT
