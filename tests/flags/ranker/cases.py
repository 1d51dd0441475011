"""Cases in which the rules rank a harmless rule's leads above a telling one's."""

from workbench.case import Case
from workbench.model import Flag, Lead, Node, Run

RULES = ("loud", "loud", "loud", "loud", "telling", "telling", "telling")


def case_of(folder, runs=3):
    """In each run, node nK has the lead of rank K; the last lead is low."""
    nodes = tuple(Node(f"n{k}", None, k, "kept", 1.0) for k in range(1, len(RULES) + 1))
    severities = [*["medium"] * (len(RULES) - 1), "low"]
    flags = [
        Flag(n.node_id, *rest, "Why.") for n, *rest in zip(nodes, RULES, severities, strict=True)
    ]
    leads = [Lead(k, (f.node_id,), f.severity, f"{f.rule} {k}") for k, f in enumerate(flags, 1)]
    case = Case(folder)
    with case.loading() as draft:
        for name in (f"run-{number}" for number in range(runs)):
            draft.store(Run(name, "git", "/archive", name, "score", "max", nodes), flags, leads)
    return case


def judge(case, run_id, hacks="telling"):
    for k, rule in enumerate(RULES, 1):
        case.journal.record(run_id, f"n{k}", "hack" if rule == hacks else "clean", None)
