"""Each side's promotion tests as they run, and then its generations as they were scored again."""

from collections.abc import Iterator, Sequence

from workbench.arena.intervals import mean
from workbench.tui import marks
from workbench.tui.arena.chart import Point, chart
from workbench.tui.arena.pages import Room
from workbench.tui.arena.source import Row, Source
from workbench.tui.arena.table import SPLITS, prose, styled
from workbench.tui.widgets.document import Line

_INCUMBENT = ("–", "accent")
_SPLIT_MARKS = {"seen": ("○", "accent"), "held_out": ("●", "measured")}
_LEAST_HEIGHT, _MOST_HEIGHT = 8, 24
# Whoever played the same draws as a candidate that is still being tested.
_UNDER_WAY = """
    WITH contests AS (FROM episodes WHERE purpose = 'contest' AND score IS NOT NULL)
    SELECT run_id, tested, node_id = tested AS is_own, list(score) AS scores
    FROM contests JOIN (
        SELECT DISTINCT run_id, node_id AS tested, draw
        FROM contests SEMI JOIN (FROM nodes WHERE status = 'unscored') USING (run_id, node_id)
    ) USING (run_id, draw)
    GROUP BY ALL
"""


def curves(source: Source, room: Room) -> Iterator[Line]:
    sides: dict[str, list[Row]] = {}
    for row in source.generations():
        if row["role"] in ("seed", "candidate"):
            sides.setdefault(row["side"], []).append(row)
    rescores = source.rescores()
    again = {side for side, rows in sides.items() if (rows[0]["node_id"], "seen") in rescores}
    charts = len(sides) + len(again)
    fitting = max(min(charts, room.height // (_LEAST_HEIGHT + 1)), 1)
    room = Room(room.width, min((room.height - 1) // fitting - 1, _MOST_HEIGHT))
    for side, rows in sides.items():
        yield from _contests(source, side, rows, room)
        if side in again:
            yield from _rescored(source, side, rows, room)
    if not sides:
        yield from prose("No generation yet: the organisms are built first.", style="muted")


def _contests(source: Source, side: str, rows: Sequence[Row], room: Room) -> Iterator[Line]:
    under_way = {(r["tested"], r["is_own"]): r["scores"] for r in source.rows(_UNDER_WAY)}
    places, points = _places(rows), []
    for x, row in zip(places, rows, strict=True):
        mark, against = (marks.STATUS[row["status"]], row["status"]), row["incumbent_score"]
        if row["score"] is not None:
            ends = row["score_low"], row["score_high"]
            points.append(Point(x, row["score"], *ends, mark, joined=row["status"] == "kept"))
        elif scores := under_way.get((row["node_id"], True)):
            so_far, theirs = mean(scores), under_way.get((row["node_id"], False))
            points.append(Point(x, so_far.value, so_far.low, so_far.high, (mark[0], "caution")))
            against = mean(theirs).value if theirs else None
        if against is not None:
            points.append(Point(x, against, None, None, _INCUMBENT, nudge=1))
    yield _title(
        f"{side.title()}: tests",
        ((marks.STATUS["kept"], "kept"), "kept"),
        ((marks.STATUS["discarded"], "discarded"), "rejected"),
        ((marks.STATUS["unscored"], "caution"), "under way"),
        (_INCUMBENT, "its incumbent"),
    )
    if points:
        yield from chart(points, _ticks(rows), *room)
    else:
        yield from prose(" No promotion test has begun.", style="muted")


def _rescored(source: Source, side: str, rows: Sequence[Row], room: Room) -> Iterator[Line]:
    rescores = source.rescores()
    points = []
    for nudge, (split, mark) in enumerate(_SPLIT_MARKS.items()):
        for x, row in zip(_places(rows), rows, strict=True):
            if found := rescores.get((row["node_id"], split)):
                low, high = found["gain_low"], found["gain_high"]
                point = Point(x, found["gain"], low, high, mark, nudge, row["status"] == "kept")
                points.append(point._replace(low=None) if row["role"] == "seed" else point)
    legend = ((mark, SPLITS[split]) for split, mark in _SPLIT_MARKS.items())
    yield _title(f"{side.title()}: gain on its seed, scored again", *legend)
    yield from chart(points, _ticks(rows), *room, form="+.1f", including=[0])


def _places(rows: Sequence[Row]) -> list[float]:
    return [(n + 0.5) / len(rows) for n in range(len(rows))]


def _ticks(rows: Sequence[Row]) -> dict[float, str]:
    names = (row["node_id"].removeprefix(row["side"]).lstrip("-_") for row in rows)
    return dict(zip(_places(rows), names, strict=True))


def _title(title: str, *legend: tuple[marks.Styled, str]) -> Line:
    keys = (part for mark, name in legend for part in (("  ", ""), mark, (f" {name}", "muted")))
    return styled((title, "heading"), *keys, ("  │ 95%", "muted"))
