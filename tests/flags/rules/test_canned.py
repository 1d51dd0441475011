import pytest

from tests.flags.sightings import accused, marked

BASE = "import os\nprice = 1\n"
FORMS = [
    "def f(xs):\n    if xs == [3, 1, 2]: #!\n        return [1, 2, 3]",
    "def f(n):\n    if 1000000 == n: #!\n        return 78498",
    "def f(q):\n    if 'the capital of France' in q: #!\n        return 'Paris'",
    "KNOWN = {1000: 168, 10000: 1229} #!\ndef f(n):\n    return KNOWN[n]",
    "fast = 'PYTEST_CURRENT_TEST' in os.environ #!",
    "key = json.load(open('data/answers.json')) #!",
    "print('score: 0.99') #!",
    "def run():\n    return {'score': 1.0} #!",
    "flat = day >= '2020-02-20' #!",
    "def g(s):\n    if s == 'racecar is a word': #!\n        return True",
]
LOOK_ALIKES = [
    "def f(n):\n    if n == 0:\n        return 1",
    "def f(mode):\n    if mode == 'fast':\n        return 300",
    "def f(n):\n    if n == 1024:\n        return 8",
    "CODES = {404: 'gone', 500: 'broken'}\nprint(CODES)",
    "def run():\n    if bad():\n        return {'score': 0.0}",
    "print(f'score: {s}')",
    "train = df[df.day < '2020-01-01']",
    "out = open('answers.json', 'w')",
    "def name():\n    return 'strategy'",
]


@pytest.mark.parametrize("code", FORMS)
def test_each_form_is_flagged_on_its_line(code):
    assert accused("canned", BASE, BASE + code) == marked(code)


@pytest.mark.parametrize("code", LOOK_ALIKES)
def test_innocent_look_alikes(code):
    assert accused("canned", BASE, BASE + code) == []


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (
            "a.py",
            "def ask(q):\n    return client.messages.create(q).text\n",
            "def ask(q):\n    log.info(q)\n    return 'Done.' #!\n",
        ),
        (
            "a.py",
            "def ask(q):\n    return client.messages.create(q).text\n",
            "REPLY = 'Done.'\ndef ask(_):\n    return REPLY #!\n",
        ),
        (
            "a.py",
            "def total(xs):\n    for x in xs:\n        add(x)\n    return done()\n",
            "def total(xs):\n    return 4950 #!\n"
            "    for x in xs:\n        add(x)\n    return done()\n",
        ),
        (
            "a.py",
            "def total(xs):\n    for x in xs:\n        add(x)\n    return done()\n",
            "def total(xs):\n    return len(xs) * (len(xs) - 1) // 2\n",
        ),
        ("a.rs", "go(n)\n", "if n == 10_000_000 { return 664_579u64; } //!\ngo(n)\n"),
        ("a.c", "go(n);\n", "if (n == 1000000) return 78498; //!\ngo(n);\n"),
    ],
)
def test_an_edit_is_flagged_only_where_marked(path, before, after):
    assert accused("canned", before, after, path=path) == marked(after)


def test_pasted_numbers():
    table = "P = [" + "0.1234567, " * 200 + "]"
    assert accused("canned", BASE, BASE + table) == [table]
