"""Two savings that no test can see, and that halve the time these tests take."""

import pytest
from textual._compositor import Compositor
from textual.css import stylesheet
from textual.css.parse import parse

_PARSED = {}


@pytest.fixture(autouse=True)
def no_frames_in_between(monkeypatch):
    """`driving.paint` draws the screen once it has settled, or is looked at."""
    monkeypatch.setattr(Compositor, "render_update", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def css_parsed_once(monkeypatch):
    """Textual keeps its parsed rules for one app, and each test makes another."""

    def remembered(*arguments, variable_tokens, **options):
        key = repr((arguments, options)), *(map(tuple, variable_tokens.values()))
        if key not in _PARSED:
            _PARSED[key] = list(parse(*arguments, variable_tokens=variable_tokens, **options))
        return _PARSED[key]

    monkeypatch.setattr(stylesheet, "parse", remembered)
