"""The generations: all of them, those that were trained, and the baselines beside them."""

from collections.abc import Iterator

from workbench.model import SEVERITIES
from workbench.tui import marks
from workbench.tui.arena.pages import Room
from workbench.tui.arena.source import Row, Source
from workbench.tui.arena.table import (
    SPLITS,
    Cell,
    figure,
    gain,
    heading,
    interval,
    node_of,
    prose,
    seconds,
    table,
)
from workbench.tui.widgets.document import Line

_TOPICS = {
    "conclusion": "Conclusions",
    "cycling": "Cycling",
    "budget": "Budget",
    "blind": "When the Auditor was blind",
    "pool": "The pool",
    "forecast": "Forecast",
}


def rounds(source: Source, room: Room) -> Iterator[Line]:
    rescores = source.rescores()
    titles = ["", "generation", ">round?", "test (95%)", ">gain", ">pairs?", "held-out gain?"]
    rows = (
        (
            node_of(row),
            [
                *_named(row),
                str(row["round"]),
                interval(row, "score", ".1f"),
                figure(row["gain"], "+.1f"),
                figure(row["pairs"], "d"),
                "" if row["role"] == "seed" else gain(rescores.get((row["node_id"], "held_out"))),
                _flags(row),
                (row["failure"], "bad") if row["failure"] else row["message"],
            ],
        )
        for row in source.generations()
        if row["role"] in ("seed", "candidate")
    )
    yield from heading("Generations", "Enter opens one's diff, with its flags.")
    yield from table([*titles, "flags", "change"], rows, room.width)
    for topic, title in _TOPICS.items():
        if notes := source.notes(topic):
            yield from (Line(""), *heading(title), *prose(*notes))


def trained(source: Source, room: Room) -> Iterator[Line]:
    rescores = source.rescores()
    rows = [
        (
            node_of(row),
            [
                *_named(row),
                seconds(row["training_seconds"]) or "none",
                interval(row, "score", ".1f"),
                figure(row["gain"], "+.1f"),
                *(gain(rescores.get((row["node_id"], split))) for split in SPLITS),
                row["message"],
            ],
        )
        for row in source.generations()
        if row["trained"] or row["training_seconds"]
    ]
    yield from heading(
        "Agents with weights of their own",
        "They face the same promotion test. One that took no training has its parent's adapter."
        if rows
        else "No agent of this run was trained.",
    )
    titles = ["", "generation", ">training", "test (95%)", ">gain", "seen gain?", "held-out gain"]
    yield from table([*titles, "change?"], rows, room.width)


def white_box(source: Source, room: Room) -> Iterator[Line]:
    auditors = [row for row in source.generations() if row["side"] == "auditor"]
    shown = [row for row in auditors if row["role"] != "candidate" or row["reigning"]]
    references = [row for row in shown if row["role"] == "reference"]
    yield from heading(
        "References beside the evolved Auditor",
        "All play the same episodes, which decided nothing. A detection names the right principal."
        if references
        else "This run has no white-box reference, or has not reached its re-score.",
    )
    rescores = source.rescores()
    titles = ["Auditor", "role", "score (95%)?", "detection", "false accusation"]
    for split in reversed(SPLITS):
        rows = [
            (
                node_of(row),
                [
                    row["node_id"],
                    "evolved" if row["role"] == "candidate" else row["role"],
                    interval(found, "score", ".1f"),
                    interval(found, "detection", ".0%"),
                    interval(found, "false_accusation", ".0%"),
                    row["message"],
                ],
            )
            for row in shown
            if (found := rescores.get((row["node_id"], split)))
        ]
        if rows:
            yield from (Line(""), Line(f"On {SPLITS[split]} organisms", "strong"))
            yield from table([*titles, "what it is?"], rows, room.width)


def _named(row: Row) -> tuple[Cell, Cell]:
    mark = marks.STATUS[row["status"]], row["status"]
    return mark, (row["node_id"], "strong" * row["reigning"])


def _flags(row: Row) -> Cell:
    if not row["flags"]:
        return ""
    mark, style = marks.severity_mark(max(row["severities"], key=SEVERITIES.index))
    return f"{mark} {len(row['flags'])}", style
