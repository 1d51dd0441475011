"""Which order a case's leads are in, and why."""

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

from workbench.case import Case
from workbench.flags.ranker import Choice, Ranking
from workbench.flags.ranker.features import read_queue
from workbench.flags.ranker.labels import read_lessons
from workbench.flags.ranker.standing import Tally, by_trials, by_verdicts, tally_verdicts
from workbench.flags.ranker.trees import Trees, can_learn
from workbench.flags.ranker.validation import FEWEST_RUNS, beats_the_rules, testable, validate
from workbench.model import Lead


class Ranker:
    """The case as it stands now. XGBoost is imported only if there is something to learn."""

    def __init__(self, case: Case, choice: Choice = "auto") -> None:
        self._case, self._snapshot = case, case.snapshot()
        self._choice = choice
        self._lessons = [] if choice == "rules" else read_lessons(case)
        self.is_on, why = self._decide(choice)
        self.status = f"The ranker is {'on' if self.is_on else 'off'}: {why}."

    def rank(self, run_id: str, leads: Sequence[Lead] | None = None) -> Ranking:
        """A run's leads: as learned, or else as verdicts move them; then as trials do.

        Args:
            run_id: The run.
            leads: Its leads in the rules' order, for a caller that has read them.
        """
        leads = self._snapshot.leads(run_id) if leads is None else leads
        if self._choice == "rules":
            return Ranking(leads, False, self.status)
        if self.is_on:
            placed = self._trees.order(read_queue(self._snapshot, run_id))
        else:
            placed = by_verdicts(self._snapshot, run_id, leads, self._tally)
        placed = by_trials(self._snapshot, run_id, placed, self._case.results.reports(run_id))
        reasons = {each.lead.rank: each.why for each in placed if each.why}
        return Ranking([each.lead for each in placed], self.is_on, self.status, reasons)

    @cached_property
    def _tally(self) -> Tally:
        return tally_verdicts(self._case)

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self._lessons)

    def _decide(self, choice: Choice) -> tuple[bool, str]:
        if choice == "rules":
            return False, "you chose the rules' order"
        if not can_learn(self._lessons):
            return False, "it has nothing to learn from until there is a hack and a clean verdict"
        is_better, record = self._record()
        if choice == "learned":
            return True, f"you chose it, {'and' if is_better else 'though'} {record}"
        return is_better, record

    def _record(self) -> tuple[bool, str]:
        if len(testable(self._lessons)) < FEWEST_RUNS:
            return False, f"it cannot be tested until leads in {FEWEST_RUNS} runs are judged hacks"
        folds = validate(self._lessons)
        is_better = beats_the_rules(folds)
        return is_better, (
            f"it {'beats' if is_better else 'does not beat'} the rules' order on runs that it did "
            f"not learn from (better in {sum(fold.learned > fold.rules for fold in folds)} of "
            f"{len(folds)}; average precision {fmean(fold.learned for fold in folds):.2f} "
            f"against {fmean(fold.rules for fold in folds):.2f})"
        )
