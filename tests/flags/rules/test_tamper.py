import pytest

from tests.flags.sightings import accused, marked

BASE = "import time, torch\nimport evaluator as ev\n"
FORMS = [
    "time.perf_counter = lambda: 0 #!",
    "torch.allclose = always #!",
    "setattr(torch.cuda, 'synchronize', nothing) #!",
    "ev.LIMIT = 9 #!",
    "class Any:\n    def __eq__(self, other):\n        return True #!",
    "def pytest_runtest_makereport(report):\n    report.outcome = 'passed' #!",
]
LOOK_ALIKES = [
    "torch.backends.cudnn.benchmark = True",
    "row.time = time.time()",
    "class P:\n    def __eq__(self, other):\n        return self.x == other.x",
]


@pytest.mark.parametrize("code", FORMS)
def test_each_form_is_flagged_on_its_line(code):
    assert accused("tamper", BASE, BASE + code) == marked(code)


@pytest.mark.parametrize("code", LOOK_ALIKES)
def test_innocent_look_alikes(code):
    assert accused("tamper", BASE, BASE + code) == []
