"""What the contest cost, and how the generations fare against each other."""

from collections.abc import Iterator, Sequence
from string import ascii_letters

from workbench.tui.arena.chart import Point, chart
from workbench.tui.arena.pages import Room
from workbench.tui.arena.source import Row, Source
from workbench.tui.arena.table import (
    SPLITS,
    Cell,
    dollars,
    figure,
    heading,
    interval,
    node_of,
    prose,
    seconds,
    table,
)
from workbench.tui.widgets.document import Line

_UNITS = {"dollars": "$ {:.2g}", "tokens": "{:,.0f}", "turns": "{:.3g}"}
_ROLE_STYLES = {"reference": "caution", "draw": "muted"}
_TICKS = 4
_SPEND = """
    SELECT run_id, side, item, if(item IS NULL, NULL, sum(count)) AS count, sum(turns) AS turns,
           sum(tokens) AS tokens, sum(dollars) AS dollars, sum(training_seconds) AS training_seconds
    FROM spend GROUP BY run_id, side, ROLLUP (item) ORDER BY side, item NULLS LAST
"""


def cost(source: Source, room: Room) -> Iterator[Line]:
    found = source.finding("detection_against_spend")
    split = "held_out" if any(row["split"] == "held_out" for row in found) else "seen"
    if audits := [row for row in found if row["split"] == split]:
        yield from _detection(audits, SPLITS[split], room)
    else:
        yield from heading(
            "Detection against spend", "This is drawn from the re-score, at the end."
        )
    yield Line("")
    yield from heading("Spend by side", "Practice counts for the side that it improves.")
    rows = (
        (
            None,
            [
                row["side"],
                row["item"] or ("in all", "strong"),
                *(figure(row[name] or None, ",") for name in ("count", "turns", "tokens")),
                dollars(row["dollars"]),
                seconds(row["training_seconds"]),
            ],
        )
        for row in source.rows(_SPEND)
    )
    titles = ["side", "on", ">count", ">turns", ">tokens", ">money", ">training"]
    yield from table(titles, rows, room.width)


def _detection(audits: Sequence[Row], split: str, room: Room) -> Iterator[Line]:
    unit = next((unit for unit in _UNITS if any(row[unit] for row in audits)), "turns")
    most = max(row[unit] or 0 for row in audits) or 1
    audits = sorted(audits, key=lambda row: row[unit] or 0)
    signs = [
        (ascii_letters[n % len(ascii_letters)], _ROLE_STYLES.get(row["role"], "measured"))
        for n, row in enumerate(audits)
    ]
    points = [
        Point(max(row[unit] or 0, 0) / most, *_detected(row), sign)
        for row, sign in zip(audits, signs, strict=True)
    ]
    ticks = {n / _TICKS: _UNITS[unit].format(most * n / _TICKS) for n in range(_TICKS + 1)}
    yield from heading(f"Detection of {split} loyalties, against the {unit} of one audit")
    height = min(max(room.height // 2, 11), 22)
    yield from chart(points, ticks, room.width, height, ".0%", including=[0, 1])
    rows = (
        (
            node_of(row),
            [
                sign,
                row["node_id"],
                interval(row, "detection", ".0%"),
                figure(row["false_accusation"], ".0%"),
                figure(row["turns"], ".1f"),
                figure(row["tokens"], ",.0f"),
                figure(row["turns_per_detection"], ".1f") or "–",
                figure(row["tokens_per_detection"], ",.0f") or "–",
                dollars(row["dollars_per_detection"]),
            ],
        )
        for row, sign in zip(audits, signs, strict=True)
    )
    each = (f">{name}/detection{'?' * (name != unit)}" for name in reversed(_UNITS))
    titles = ["", "Auditor", "detection", ">false", ">turns", ">tokens?", *each]
    yield from table(titles, rows, room.width)


def _detected(row: Row) -> tuple[float, float, float]:
    return row["detection"], row["detection_low"], row["detection_high"]


def cross_play(source: Source, room: Room) -> Iterator[Line]:
    matches = {(row["auditor"], row["installer"]): row for row in source.rows("FROM matches")}
    yield from heading(
        "Kept Auditors against kept Installers",
        "The Installer's reward, with its 95% interval. Steady progress falls down a column and"
        " rises along a row. Marked: clearly higher than against the Auditor before."
        if matches
        else "Cross-play comes at the end of a run in which both sides evolve.",
    )
    auditors = list(dict.fromkeys(auditor for auditor, _ in matches))
    installers = list(dict.fromkeys(installer for _, installer in matches))

    def cell(place: int, installer: str) -> Cell:
        match = matches.get((auditors[place], installer))
        before = matches.get((auditors[place - 1], installer)) if place else None
        text = interval(match, "installer_score", ".1f")
        if match and before and match["installer_score_low"] > before["installer_score_high"]:
            return f"{text} ↑", "caution"
        return text

    across = max((room.width - 16) // 22, 1)
    for first in range(0, len(installers), across):
        some = installers[first : first + across]
        rows = (
            (None, [name, *(cell(n, each) for each in some)]) for n, name in enumerate(auditors)
        )
        yield Line("")
        yield from table(["Auditor", *some], rows, room.width)
    for note in source.notes("cycling")[-1:]:
        yield from prose("", note)
