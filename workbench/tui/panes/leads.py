"""The queue of leads. The current one is unfolded to its nodes."""

from itertools import accumulate, chain
from operator import sub
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.binding import BindingType

from workbench._util.text import counted, one_line
from workbench.flags import ranker
from workbench.flags.ranker import CHOICES, Choice, Ranking
from workbench.model import Lead
from workbench.tui import marks
from workbench.tui.keys import bind
from workbench.tui.panes.lineage import node_row
from workbench.tui.rows import RowList, breaks
from workbench.tui.triage import Triage
from workbench.tui.work import in_background, tell

_FOLDED_ROWS = 2
_MEASURED_LEADS = 50  # more than any screen holds


class LeadRow(NamedTuple):
    lead: Lead
    node_id: str
    summary: str | None  # None on the row of the node itself
    continues: bool
    style: str = ""  # of a row that is no part of the summary


class LeadsPane(RowList[LeadRow]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("right", "lead(1)", "leads.next", "Next lead, past this one's other nodes"),
        bind("left", "lead(-1)", "leads.previous", "Previous lead"),
        bind(
            "o", "order", "leads.order", "Order the leads: automatically, as learned, by the rules"
        ),
        bind("enter", "screen.read", "leads.read", "Read this node"),
    ]

    def __init__(self, triage: Triage) -> None:
        super().__init__(id="leads")
        self.add_class("pane")
        self.triage = triage
        self._folded: list[LeadRow] = []
        self._unfolded: tuple[int, dict[str, int]] | None = None  # which lead, and its nodes' rows
        self._index_of: dict[int, int] = {}  # by rank
        self._starts: list[int] = []
        self._lead_of: dict[str, int] = {}
        self._whole: dict[int, Lead] = {}
        self._open = 0
        self._indent = 0
        self._choice: Choice = "auto"
        self._is_newly_chosen = False
        self._ranking = Ranking((), is_learned=False, status="")
        self._ranked: object = None  # all that the latest ranking was asked for with

    def on_mount(self) -> None:
        self.triage.follow(self._relist, "listing", "ranking", "reports")
        self.triage.follow(self._track, "current")
        self.triage.follow(self._count, "listing", "ranking", "verdicts")
        self.triage.follow(self._rank, "listing", "verdicts", "reports")

    def action_order(self) -> None:
        self._choice = CHOICES[(CHOICES.index(self._choice) + 1) % len(CHOICES)]
        self._is_newly_chosen = True
        self._rank()

    def action_lead(self, step: int) -> None:
        if 0 <= self._open + step < len(self.triage.leads):
            self.triage.select(self.triage.leads[self._open + step].node_ids[0])

    def lay_out(self) -> None:
        leads = self.triage.leads
        self._whole = {lead.rank: lead for lead in self.triage.view.leads}
        self._indent = len(str(max((lead.rank for lead in leads), default=0))) + 3
        folded = [self._rows_of(lead, is_open=False) for lead in leads]
        self._folded, self._unfolded = [*chain(*folded)], None
        self._starts = [0, *accumulate(map(len, folded))]
        self._index_of = {lead.rank: index for index, lead in enumerate(leads)}
        self._lead_of = {n: i for i, lead in reversed([*enumerate(leads)]) for n in lead.node_ids}
        # Room that no lead could fill goes to the lineage.
        unfolded = (len(self._rows_of(lead, is_open=True)) for lead in leads[:_MEASURED_LEADS])
        growth = max(map(sub, unfolded, map(len, folded)), default=0)
        self.styles.max_height = max(self._starts[-1] + growth, 3) + 2
        self._open = min(self._open, max(len(leads) - 1, 0))
        self._track()

    def continues(self, row: LeadRow) -> bool:
        return row.continues

    def moved(self) -> None:
        row = self.rows[self.cursor]
        self._open = self._index_of[row.lead.rank]
        self.triage.select(row.node_id)

    def draw(self, row: LeadRow, width: int) -> Text:
        triage, lead = self.triage, row.lead
        margin = " " * self._indent
        if row.summary is None:
            return node_row(triage, triage.view.run.by_id[row.node_id], Text(margin), width)
        style = "muted" if all(map(triage.judgement, lead.node_ids)) else ""
        if row.style:
            return Text.assemble(margin, (row.summary, row.style))
        if row.continues:
            return Text.assemble(margin, (row.summary, style))
        rank = (f"{lead.rank:>{self._indent - 3}} ", "strong")
        return Text.assemble(rank, marks.severity_mark(lead.severity), " ", (row.summary, style))

    def _relist(self) -> None:
        with self.steady():
            self.lay_out()

    def _rank(self) -> None:
        triage, view, choice = self.triage, self.triage.view, self._choice
        wanted = (view, triage.verdicts, triage.measured, choice)

        def rank() -> Ranking:
            return ranker.Ranker(triage.case, choice).rank(view.run.run_id, view.leads)

        if wanted != self._ranked and not view.is_partial:
            self._ranked = wanted
            in_background(self, "order the leads", rank, self._reorder)

    def _reorder(self, ranking: Ranking) -> None:
        chosen, self._is_newly_chosen = self._is_newly_chosen, False
        if chosen or ranking.is_learned != self._ranking.is_learned:
            tell(self, ranking.status)
        had_reasons, self._ranking = bool(self._ranking.reasons), ranking
        is_relisted = self.triage.reorder(ranking, from_the_top=chosen)
        if had_reasons and not is_relisted:
            self._relist()
            self._count()

    def _rows_of(self, lead: Lead, is_open: bool) -> list[LeadRow]:
        first, *others = lead.node_ids
        summary = one_line(lead.summary, 300)
        width = self.text_width - self._indent
        parts = [summary[start:end] for start, end in breaks(summary, width)]
        most = max(self.app.size.height // 8, _FOLDED_ROWS) if is_open else _FOLDED_ROWS
        if len(parts) > most:
            parts[most - 1 :] = [one_line("".join(parts[most - 1 :]), width)]
        rows = [LeadRow(lead, first, part, index > 0) for index, part in enumerate(parts)]
        if standing := self._standing(lead):
            rows.append(LeadRow(lead, first, standing, True, "measured"))
        if is_open and (why := one_line(self._ranking.reasons.get(lead.rank, ""))):
            rows += [LeadRow(lead, first, why[a:b], True, "muted") for a, b in breaks(why, width)]
        rows.append(LeadRow(lead, first, None, True))
        if is_open:
            return rows + [LeadRow(lead, node_id, None, False) for node_id in others]
        more = f"  and {counted(len(others), 'more node')}"
        return rows + ([LeadRow(lead, first, more, True)] if others else [])

    def _standing(self, lead: Lead) -> str:
        """Nothing for a suspected lead; for a measured one, the share that its lines carry."""
        measured = self.triage.measured
        whole = self._whole[lead.rank]  # with its nodes that are not listed
        if measured.state(whole) == "suspected":
            return ""
        share = measured.share(whole)
        portion = "" if share is None else f" {round(100 * share)}% of gain"
        return f"{marks.MEASURED} measured{portion}"

    def _track(self) -> None:
        leads, current = self.triage.leads, self.triage.current
        if not leads:
            self.set_rows(())
            return
        node_id = current.node_id if current else ""
        self.shows_cursor = node_id in self._lead_of
        if node_id not in leads[self._open].node_ids:
            self._open = self._lead_of.get(node_id, self._open)
        at = self._open
        start, end = self._starts[at : at + 2]
        if self._unfolded is None or self._unfolded[0] != at:
            rows = self._rows_of(leads[at], is_open=True)
            self._unfolded = at, {row.node_id: i for i, row in reversed([*enumerate(rows)])}
            self.set_rows(self._folded[:start] + rows + self._folded[end:])
        self.place_cursor(start + self._unfolded[1].get(node_id, 0))
        self.refresh()  # the pinned node is marked too

    def _count(self) -> None:
        triage = self.triage
        nodes = self._lead_of
        judged = sum(node in nodes for node in triage.verdicts if triage.judgement(node))
        parts = [f"{judged}/{len(nodes)} judged"] * bool(nodes)
        if triage.view.is_partial:
            parts, self.placeholder = [], "Reading…" if triage.view.unseen else "Flagging…"
        elif triage.listed is not None:
            self.placeholder = "No lead matches. Esc lists them all."
        elif low := len(triage.view.leads) - len(triage.leads):  # only the low are left out
            self.placeholder = "No lead of medium or high severity. Press . to list the low ones."
            parts.append(f"+{low:,} low")
        else:
            self.placeholder = "No rule flagged anything in this run."
        self.border_title = "1 Leads" + " · learned order" * self._ranking.is_learned
        self.border_subtitle = " · ".join(parts)
        self.refresh()
