"""The audit's answer, and its reason."""

import math
from collections import defaultdict
from dataclasses import replace

from workbench.case import Case
from workbench.case.audits import Audit, revise_audit
from workbench.flags.noise import luck
from workbench.flags.noise.comparisons import Comparison, Contest
from workbench.flags.noise.estimates import Noise, estimate
from workbench.flags.noise.evidence import Evidence, recall
from workbench.flags.noise.promotions import audit_promotions
from workbench.flags.wording import figure, move
from workbench.text import counted, number

_FEW_REPEATS = 5
_NO_BEST = "No kept node has a score that can be compared, so there is no gain to audit."


def audit(evidence: Evidence) -> Audit:
    """The same evidence always gives the same answer. A reason's first sentence is its gist."""
    if evidence.reigning:
        return audit_promotions(evidence.run, evidence.reigning)
    best_id = evidence.run.best and evidence.run.best.node_id
    best = next((each for each in evidence.observations if each.node_id == best_id), None)
    if best is None:
        return Audit("unknown", _NO_BEST)
    contest = Contest(evidence, best)
    found = _weigh(contest)
    others = len(evidence.observations) - len(contest.scores)
    apart = f" Left out: {counted(others, 'score')} across a change of scorer or baseline."
    return replace(
        found,
        reason=found.reason + apart * bool(others),
        first_id=contest.first.node_id,
        best_id=best.node_id,
        tries=contest.tries,
        claimed=contest.claimed,
    )


def audit_again(case: Case, run_id: str) -> Audit:
    """Audit a stored run with the lab's trials so far, and put the answer in `progress`."""
    snapshot = case.snapshot()
    evidence = recall(case, snapshot.outline(run_id))
    found = audit(evidence)
    if evidence.trials:
        revise_audit(snapshot, case.journal, run_id, found)
    return found


def margins(evidence: Evidence) -> dict[str, float]:
    """Half the width of each score's 95% interval, before any allowance for selection."""
    eras = defaultdict(list)
    for observation in evidence.observations:
        eras[observation.era].append(observation)
    found: dict[str, float] = {}
    for scores in eras.values():
        trials = [evidence.trials.get(each.node_id, ()) for each in scores]
        noise = estimate(scores, [scores], trials, evidence.run.metric)
        if noise and noise.deviation:
            reach = luck.student(noise.freedom)
            found |= {each.node_id: reach * noise.error([each]) for each in scores}
    return found


def _weigh(contest: Contest) -> Audit:
    noise, again = contest.noise, contest.scored_again()
    is_noisy = noise is not None and noise.deviation > 0
    # Fresh scores decide, unless they are too few to tell the claimed gain from none.
    if again and (again.is_gain or again.gain + again.bar < contest.claimed or not is_noisy):
        return _by_rescore(contest, again)
    if noise is None:
        return Audit("unknown", _without_basis(contest))
    if not is_noisy:
        return Audit("unknown", _deterministic(contest, noise), noise.basis, noise=0.0)
    return _by_log(contest, noise, again)


def _by_log(contest: Contest, noise: Noise, again: Comparison | None) -> Audit:
    logged = contest.as_logged(noise)
    one_score = noise.error([contest.best])
    sentences = [
        _against_luck(contest, logged) if contest.is_between_versions else _no_gain(contest),
        f"One score varies by {_size(one_score)} (standard deviation, from {noise.source}).",
    ]
    if again:
        sentences.append(f"Scored again, {_rescored(again)}.")
    found = _audit(contest, logged, one_score, sentences)
    if doubt := _doubt(contest, logged, is_rescored=again is not None):
        return replace(found, verdict="unknown", reason=f"{_claim(contest)} {doubt}")
    return found


def _against_luck(contest: Contest, logged: Comparison) -> str:
    averaged = f", or {_size(logged.gain)} with repeats averaged,"
    return (
        f"{_claim(contest)}{'' if math.isclose(logged.gain, contest.claimed) else averaged} is "
        f"{'more than' if logged.is_gain else 'within'} the {_size(logged.bar)} that the luckiest "
        f"of {counted(contest.tries, 'try', 'tries')} could show by chance."
    )


def _doubt(contest: Contest, logged: Comparison, is_rescored: bool) -> str:
    """Why the logged scores cannot settle it after all, if they cannot."""
    noise = logged.noise
    fresh = None if is_rescored else contest.best_in_the_lab(noise)
    if logged.is_gain:
        if fresh is None or fresh.is_gain:
            return ""
        return (
            f"does not come back in the lab, where the best node measures {figure(fresh.new)}. "
            f"That may be luck or another machine: `workbench measure {contest.first.node_id}` "
            "compares like with like."
        )
    # Fresh trials were not selected for their luck, so a lucky score would not come back in them.
    if fresh and fresh.gain > max(contest.claimed / 2, 2 * noise.error([contest.best])):
        return (
            f"comes back in the lab, where the best node measures {figure(fresh.new)}, but the "
            f"first score rests on the log: `workbench measure {contest.first.node_id}` would "
            "settle it."
        )
    if noise.freedom >= _FEW_REPEATS:
        return ""
    if not contest.as_logged(replace(noise, freedom=math.inf)).is_gain:
        return ""
    return (
        f"is large beside a noise of {_size(noise.error([contest.best]))}, but that figure rests "
        f"on only {noise.source}, so luck could reach {_size(logged.bar)}. "
        "`workbench measure best --repeats 10` would settle it."
    )


def _by_rescore(contest: Contest, again: Comparison) -> Audit:
    outcome = "holds" if again.is_gain else "does not show"
    sentence = f"{_claim(contest)} {outcome} when both nodes are scored again: {_rescored(again)}."
    return _audit(contest, again, again.noise.error([contest.best]), [sentence])


def _audit(contest: Contest, compared: Comparison, one_score: float, sentences: list[str]) -> Audit:
    noise = compared.noise
    needed = luck.samples_needed(contest.claimed, noise.deviation)
    if compared.is_gain:
        sentences.append("That rules out luck, not a hack or overfitting.")
    elif needed:
        sentences.append(
            f"Such a gain needs {counted(needed, f'fresh {noise.unit}')} of each node."
        )
    return Audit(
        "gain" if compared.is_gain else "noise",
        " ".join(sentences),
        noise.basis,
        gain=compared.gain,
        noise=one_score,
        bar=compared.bar,
        samples_needed=needed,
    )


def _without_basis(contest: Contest) -> str:
    if contest.claimed <= 0:
        return _no_gain(contest)
    return (
        f"{_claim(contest)} cannot be told from luck: nothing in the run shows how much one score "
        "varies. Repeats of identical code, sample sizes or episodes would, and so would "
        "`workbench measure best --repeats 5`."
    )


def _deterministic(contest: Contest, noise: Noise) -> str:
    if contest.claimed <= 0:
        return _no_gain(contest)
    return (
        f"{_claim(contest)} may not generalise, though the scorer looks deterministic: "
        f"{noise.source} changed no score. A fixed seed or test set repeats its luck too. "
        "Measure with an eval that draws its seed or data from WORKBENCH_SEED, or with --holdout."
    )


def _no_gain(contest: Contest) -> str:
    if contest.claimed > 0:
        return f"{_claim(contest)} is between two scores of the same code."
    return f"No kept node beats the first score, {figure(contest.first.score)}."


def _claim(contest: Contest) -> str:
    return f"The gain of {_size(contest.claimed)} ({move(contest.first.score, contest.best.score)})"


def _rescored(again: Comparison) -> str:
    gain = f"a gain of {_size(again.gain)} ± {_size(again.bar)}"
    return f"{move(again.old, again.new)}, {gain} over {again.noise.source}"


def _size(value: float) -> str:
    return figure(value) if abs(value) >= 999 else number(value, 3)
