"""The current node at a glance: its score, its message, its flags and the verdict on it."""

from rich.text import Text
from textual.widget import Widget

from workbench.model import Node
from workbench.text import number, one_line
from workbench.tui import marks
from workbench.tui.reading import base_of
from workbench.tui.triage import Triage


class NodeCard(Widget):
    def __init__(self, triage: Triage) -> None:
        super().__init__(id="card", classes="pane")
        self.triage = triage

    def on_mount(self) -> None:
        self.triage.follow(self._update, "current", "verdicts")
        self.app.theme_changed_signal.subscribe(self, lambda _: self._update())

    def render(self) -> Text:
        if (node := self.triage.current) is None:
            return Text()
        message = Text.assemble(marks.gist(node.message, 300) or ("No message.", "muted"))
        if self.triage.search:
            message.highlight_regex(self.triage.search.pattern, "match")
        return Text("\n").join([message, self._scores(node), self._standing(node)])

    def _update(self) -> None:
        self.refresh()
        node, run = self.triage.current, self.triage.view.run
        if node is None:
            self.border_title = ""
            return
        mark, style = marks.status_mark(run, node)
        words = [node.status, "best" * (node is run.best), "not valid" * (not node.valid)]
        words.append(node.kind * (node.kind != "experiment"))
        self.border_title = Text.assemble(
            (one_line(node.node_id, 28), "heading"),
            (f" {mark} {' · '.join(filter(None, words))}", style),
        )

    def _scores(self, node: Node) -> Text:
        view = self.triage.view
        base, relation = base_of(view.run, node, self.triage.pinned)
        text = Text.assemble((f"{one_line(view.run.metric, 24)} ", "muted"))
        if base is not None:
            text.append(f"{number(base.score)} → ")
        text.append("no score" if node.score is None else number(node.score), "strong")
        if base is not None:
            text.append("  ").append(*marks.score_change(view.run, base.score, node.score))
            text.append(f"  vs {relation} {marks.label(view, base.node_id)}", "muted")
        if node.samples is not None:
            text.append(f" · n = {node.samples:,}", "muted")
        return text

    def _standing(self, node: Node) -> Text:
        verdict = self.triage.verdicts.get(node.node_id)
        text = marks.verdict_mark(verdict)
        if verdict and verdict.note:
            text.append(f"{marks.gist(verdict.note, 300)}  ")
        gravest = {f.rule: f for f in reversed(self.triage.view.flags.get(node.node_id, ()))}
        for flag in sorted(gravest.values(), key=lambda f: list(marks.SEVERITY).index(f.severity)):
            text.append(f"{marks.SEVERITY[flag.severity]} {one_line(flag.rule)}  ", flag.severity)
        return text or Text.assemble(("No flags.", "muted"))
