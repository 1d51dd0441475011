"""Where to break a line. Quick enough for a megabyte of text, which textwrap is not."""

from rich.cells import cell_len


def breaks(text: str, width: int) -> list[tuple[int, int]]:
    """Spans that cover `text`, at most `width` cells each, ending at a space if one is near."""
    width = max(width, 2)
    spans: list[tuple[int, int]] = []
    start = 0
    while True:
        end = _reach(text, start, width)
        if end == len(text):
            return [*spans, (start, end)]
        end = text.rfind(" ", start + (end - start) // 3, end) + 1 or end
        spans.append((start, end))
        start = end


def _reach(text: str, start: int, width: int) -> int:
    piece = text[start : start + width]
    if not piece.isascii():
        while (excess := cell_len(piece) - width) > 0:
            piece = piece[: -((excess + 1) // 2)]
    return start + len(piece)
