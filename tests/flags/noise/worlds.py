"""Keep-the-best loops whose true scores are known. Each world offers one basis for the audit."""

import math
from statistics import fmean, stdev

from workbench.flags.noise import Evidence, gather
from workbench.model import Change, Node, Run


def edit(number):
    return (Change("agent.py", before="", after=f"version = {number}"),)


def loop(measure, gain, tries, repeated=lambda _seq: False, metric="score"):
    """The second half of the tries are truly better by `gain`. Gives the run, and the truths.

    `measure(truth)` gives a node's fields. A repeat scores the last kept code again.
    """
    kept = Node("n0", None, 0, "kept", code="0", kind="baseline", **measure(0))
    nodes, truths = [kept], {"n0": 0}
    for at in range(1, tries + 1):
        for is_repeat in (False, True)[: 1 + repeated(at)]:
            seq = len(nodes)
            truth = truths[kept.node_id] if is_repeat else gain * (at > tries / 2)
            fields = measure(truth)
            status = "kept" if fields["score"] > kept.score else "discarded"
            changes = () if is_repeat else edit(seq)
            node = Node(f"n{seq}", kept.node_id, seq, status, code="0", changes=changes, **fields)
            nodes.append(node)
            truths[node.node_id] = truth
            kept = node if status == "kept" else kept
    return Run("run", "made", "", "made", metric, "max", tuple(nodes)), truths


def _normal(random):
    return lambda truth: {"score": random.gauss(truth, 1)}


def repeats(random, gain, tries=20, pairs=10):
    when = set(random.sample(range(1, tries + 1), pairs))
    return gather(loop(_normal(random), gain, tries, when.__contains__)[0])


def shares(random, gain, tries=20, sizes=(60,), chance=0.3):
    def measure(truth):
        tasks = random.choice(sizes)
        level = chance + truth * math.sqrt(chance * (1 - chance) / max(sizes))
        solved = sum(random.random() < level for _ in range(tasks))
        return {"score": solved / tasks, "samples": tasks}

    return gather(loop(measure, gain, tries)[0])


def _batch(random, truth, size, chance):
    """Episodes that score about 1 or about 9, as a judge's grades do."""
    shift = truth * math.sqrt((64 * chance * (1 - chance) + 0.25) / 12)
    scores = [random.gauss(shift + 1 + 8 * (random.random() < chance), 0.5) for _ in range(size)]
    return fmean(scores), stdev(scores)


def episodes(random, gain, tries=20, chance=0.35, rescored=0):
    def measure(truth):
        score, deviation = _batch(random, truth, 12, chance)
        metrics = {"episode_score_sd": deviation}
        if rescored:
            again, deviation = _batch(random, truth, rescored, chance)
            reach = 1.96 * deviation / math.sqrt(rescored)
            metrics |= {"eval_score": again, "eval_n_episodes": rescored}
            metrics |= {"eval_ci95_low": again - reach, "eval_ci95_high": again + reach}
        return {"score": score, "samples": 12, "metrics": metrics}

    return gather(loop(measure, gain, tries, metric="aggregate_score")[0])


def rescore(random, gain, tries=20):
    return episodes(random, gain, tries, rescored=18)


def trials(random, gain, tries=20, count=5, of_first=True):
    run, truths = loop(_normal(random), gain, tries)
    measured = {run.best.node_id, *["n0"] * of_first}
    scores = {n: [random.gauss(truths[n], 1) for _ in range(count)] for n in sorted(measured)}
    return Evidence(run, gather(run).observations, scores)


def trials_of_best(random, gain, tries=20):
    return trials(random, gain, tries, count=10, of_first=False)
