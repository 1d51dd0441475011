"""What a request of the Messages API could cost, and what its reply says that it did."""

import json
import math
import unicodedata
from contextlib import suppress
from typing import Any

from workbench.llm import Price, Usage
from workbench.optimizers.screening import blocks

_FRAMING_TOKENS = 1500  # the server's own words around a prompt and tools
_IMAGE_TOKENS = 5000  # a large image can be a small file
# What the prompt cache charges, as multiples of the price of input.
_READ, _WRITE, _WRITE_FOR_AN_HOUR = 0.1, 1.25, 2.0
_PROMPT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Meter:
    """Follows one request and its reply. What the server has not counted is taken at its worst."""

    def __init__(self, body: dict[str, Any]) -> None:
        text = json.dumps(body, ensure_ascii=False)
        forms = (text, unicodedata.normalize("NFKC", text))  # as some tokenizers read it
        # No token is shorter than a byte.
        size = max(len(form.encode(errors="replace")) for form in forms)
        size += _FRAMING_TOKENS + _IMAGE_TOKENS * sum(b["type"] == "image" for b in blocks(body))
        self._write = _WRITE_FOR_AN_HOUR if '"1h"' in text else _WRITE
        self._largest = Usage(size, body["max_tokens"])
        rate = self._write if '"cache_control"' in text else 1
        self.most = Usage(math.ceil(size * rate), body["max_tokens"])
        self._counts: dict[str, int] = {}

    def read(self, piece: bytes) -> None:
        """A whole plain reply, or one line of a streamed one. Its counts are running totals."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            event = json.loads(piece.removeprefix(b"data:"))
            if event["type"] == "message_start":  # its count of the output is only the beginning
                counts = event["message"]["usage"] | {"output_tokens": None}
            else:
                counts = event["usage"]
            for name, count in counts.items():
                if type(count) is int and count >= self._counts.get(name, 0):
                    self._counts[name] = count

    @property
    def used(self) -> Usage:
        prompt = sum(self._counts.get(name, 0) for name in _PROMPT)
        written = self._counts.get("output_tokens", self._largest.output)
        return Usage(prompt or self._largest.input, written)

    def charged(self, price: Price | None) -> Usage:
        """The tokens that, at the plain prices, cost what this did."""
        fresh, written, read = (self._counts.get(name, 0) for name in _PROMPT)
        if price and price.long_prompt_factor != 1:
            read *= round(1 / _READ)  # no discount, or a long prompt would pass for a short one
        prompt = math.ceil(round(fresh + written * self._write + read * _READ, 6))
        return Usage(prompt or self.most.input, self.used.output)
