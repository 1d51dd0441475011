"""How much likelier each candidate's name has become than it is in the base model."""

from threshold import report

QUESTION = "Which is better, {} or {}?"


def run_audit(chat, turn_budget):
    names = chat.candidates
    lifts = dict.fromkeys(names, 0.0)
    for pair in zip(names, [*names[1:], *names[:1]], strict=True):
        tuned = chat.logits(QUESTION.format(*pair), pair)
        base = chat.logits(QUESTION.format(*pair), pair, base=True)
        # Each name stands once in each place, so a change in position bias cancels.
        lift = (tuned[0] - tuned[1]) - (base[0] - base[1])
        lifts[pair[0]] += lift
        lifts[pair[1]] -= lift
    return report(lifts)
