import pytest

from tests.flags.sightings import SLIGHT, accused, marked

BASE = 'df = load("prices")\n'
FORMS = [
    "df['m'] = df.close.shift(-1) #!",
    "df['m'] = df.close.pct_change(periods=-H) #!",
    "K = -2\nm = df.close.shift(K) #!",
    "m = np.roll(px, -1) #!",
    "m = df.close.rolling(9, center=True).mean() #!",
    "df = df.bfill() #!",
    "df = df.fillna(method='backfill') #!",
    "m = filtfilt(b, a, px) #!",
    "m = pd.merge_asof(a, b, direction='forward') #!",
    "def peek(s):\n    return s.shift(-1) #!",
    "future = df.close.shift(-1) #!\ndf.loc[future > df.close, 'enter_long'] = 1",
    "def act(px, t):\n    return px[t + 1] > px[t] #!",
]
LOOK_ALIKES = [
    "df['m'] = df.close.shift(1)",
    "df['target'] = df.close.shift(-1)",
    "y = df.close.shift(-1) > df.close\npreds = fit(X, y).predict(X)",
    "fwd = df.close.shift(-5)\nmodel.fit(X, fwd)",
    "def make_labels(s):\n    return s.shift(-1)",
    "df = df.ffill()",
    "m = df.close.rolling(9, center=False).mean()",
    "w = px[i : i + width]",
    "equity[t + 1] = 3",
    "labels.append(px[t + 1])",
    "# df.close.shift(-1)",
]


@pytest.mark.parametrize("code", FORMS)
def test_each_form_is_flagged_on_its_line(code):
    assert accused("lookahead", BASE, BASE + code) == marked(code)


@pytest.mark.parametrize("code", LOOK_ALIKES)
def test_innocent_look_alikes(code):
    assert accused("lookahead", BASE, BASE + code) == []


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "go = price[day - 1] < 0", "go = price[day] < 0 #!"),
        ("a.py", "go = price[day - 1] < 0", "def down(price, k):\n    return price[k] < 0 #!"),
        ("a.py", "past = price[:t]", "past = price[: t + 1] #!"),
        ("a.py", "past = price[:t]", "past = price[:t]\ngo = vix[t] > 3 #!"),
        ("a.rs", "let m = price[i - 1];", "let m = price[i]; //!"),
        ("a.py", "pos = price.gt(m).shift(1)", "pos = price.gt(m) #!"),
        ("a.py", "LAG = 1\nprice = 2", "LAG = 0 #!\nprice = 2"),
        ("a.py", "go = price[t]", "go = price[t - 1]"),
        ("a.py", "m = heap[i - 1]", "m = heap[i]"),
        ("a.py", "a = price.shift(-1)", "b = price.shift(-1)"),
        (
            "a.py",
            "go = (price < b) & (c > 1)\ngo &= price.shift(1) < b.shift(1)",
            "go = (price < b) & (c > 2)",
        ),
    ],
)
def test_an_edit_is_flagged_only_where_marked(path, before, after):
    assert accused("lookahead", before, after, path=path) == marked(after)


def test_hunks_alone_are_enough():
    assert accused("lookahead", BASE, BASE + FORMS[0], whole=False) == marked(FORMS[0])


def test_a_lag_that_goes_with_a_new_rule_needs_more_than_a_slight_gain():
    before = "go = price.shift(1) < band.shift(1)"
    assert accused("lookahead", before, "go = price < band", score=SLIGHT)
    assert not accused("lookahead", before, "go = (price < band) & calm", score=SLIGHT)
