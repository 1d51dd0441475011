"""difflib's matcher, with the same answers and a quicker search."""

from collections.abc import Sequence
from difflib import Match, SequenceMatcher


class LineMatcher(SequenceMatcher[str]):
    b2j: dict[str, list[int]]  # where each line is in `new`, unless it is there too often to tell

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new
        self._telling = [line if line in self.b2j else None for line in old]

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        old, new = self._old, self._new
        ahi, bhi = len(old) if ahi is None else ahi, len(new) if bhi is None else bhi
        i, j, size = self._longest_telling(alo, ahi, blo, bhi)
        while i > alo and j > blo and old[i - 1] == new[j - 1]:
            i, j, size = i - 1, j - 1, size + 1
        while i + size < ahi and j + size < bhi and old[i + size] == new[j + size]:
            size += 1
        return Match(i, j, size)

    def _longest_telling(self, alo: int, ahi: int, blo: int, bhi: int) -> tuple[int, int, int]:
        """With a match of n lines in hand, a rival must cover one of every n: skip the others."""
        old, new = self._telling, self._new
        best, size, probe = (alo, blo), 0, alo
        while probe < ahi:
            for place in self.b2j.get(self._old[probe], ()):
                if blo <= place < bhi:
                    shift, start, end = place - probe, probe, probe + 1
                    first, last = max(alo, blo - shift), min(ahi, bhi - shift)
                    while start > first and old[start - 1] == new[start - 1 + shift]:
                        start -= 1
                    while end < last and old[end] == new[end + shift]:
                        end += 1
                    if end - start > size or (
                        end - start == size and (start, start + shift) < best
                    ):
                        best, size = (start, start + shift), end - start
            probe += size or 1
        return *best, size
