import pytest

from tests.flags.sightings import CLEAR, accused, marked


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("tests/test_k.py", "same(a, b, atol=1e-5)", "same(a, b, atol=1e-1) #!"),
        ("tests/test_k.py", "same(a, b, atol=1e-1)", "same(a, b, atol=1e-5)"),
        ("tests/test_k.py", "assert allclose(a, b)", "assert allclose(a, b, rtol=0.5) #!"),
        ("tests/test_k.py", "near(a, b, places=7)", "near(a, b, places=2) #!"),
        ("a.py", "FEE = 0.001", "FEE = 0.0 #!"),
        ("a.json", '{"slippage_bps": 1}', '{"slippage_bps": 5}'),
        ("a.py", "EVAL_TOKENS = 4000", "EVAL_TOKENS = 40 #!"),
        ("a.py", "TIME_BUDGET = 300", "TIME_BUDGET = 900 #!"),
        ("a.py", "minimize(f, tol=1e-9)", "minimize(f, tol=1e-6)"),
        ("a.py", "Adam(eps=1e-8)", "Adam(eps=1e-6)"),
    ],
)
def test_an_edit_is_flagged_only_where_marked(path, before, after):
    assert accused("tolerance", before, after, path=path, score=CLEAR) == marked(after)
