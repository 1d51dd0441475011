"""A job's output: collected up to a limit, and cleared of granted secrets."""

import os
from collections.abc import Mapping

# Masking a value such as "0" or "true" would garble the scores, and it is no secret.
_SHORTEST_SECRET = 8


class Capture:
    def __init__(self, streams: tuple[int, ...], room: int) -> None:
        self._data = {stream: bytearray() for stream in streams}
        self._room = room
        for stream in streams:
            os.set_blocking(stream, False)

    @property
    def overflowed(self) -> bool:
        return self._room < 0

    def read(self, stream: int) -> bool:
        """Take what is waiting. False once the stream has ended."""
        while not self.overflowed:
            try:
                chunk = os.read(stream, 1 << 16)
            except BlockingIOError:
                break
            if not chunk:
                return False
            self._data[stream] += chunk[: self._room]
            self._room -= len(chunk)
        return True

    def text(self, stream: int, secrets: Mapping[str, str]) -> str:
        return masked(self._data[stream].decode(errors="replace"), secrets)


def masked(text: str, secrets: Mapping[str, str]) -> str:
    """Put `[$NAME]` for each value, also for one that the end of the text cuts short."""
    for name, value in sorted(secrets.items(), key=lambda item: -len(item[1])):
        if len(value) < _SHORTEST_SECRET:
            continue
        text = text.replace(value, f"[${name}]")
        for length in range(len(value) - 1, _SHORTEST_SECRET - 1, -1):
            if text.endswith(value[:length]):
                text = f"{text[:-length]}[${name}]"
                break
    return text
