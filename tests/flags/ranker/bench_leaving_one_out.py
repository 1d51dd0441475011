"""The learned order beside the rules', on each run of a case that has verdicts.

python -m tests.flags.ranker.bench_leaving_one_out CASE
"""

import sys

from workbench.case import Case
from workbench.flags.ranker import Ranker
from workbench.flags.ranker.labels import read_lessons
from workbench.flags.ranker.validation import validate

if __name__ == "__main__":
    case = Case(sys.argv[1])
    names = {run.run_id: run.name for run in case.runs()}
    print("| run left out | rules | learned |")
    for fold in validate(read_lessons(case)):
        print(f"| {names[fold.run_id]} | {fold.rules:.2f} | {fold.learned:.2f} |")
    print(Ranker(case).status)
