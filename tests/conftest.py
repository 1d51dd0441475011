import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

# No test reaches the model account of whoever runs it. Done on import, ahead of every fixture.
MODEL_SETTINGS = (
    *("ANTHROPIC_", "CLAUDE", "OPENAI_", "OPENROUTER_"),
    *("WORKBENCH_MODEL", "WORKBENCH_BASE_URL", "WORKBENCH_API_KEY", "WORKBENCH_PRICE"),
    "WORKBENCH_REVIEW_",
)
for name in [name for name in os.environ if name.startswith(MODEL_SETTINGS)]:
    del os.environ[name]


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path_factory, monkeypatch):
    """No test sees the cases of whoever runs it."""
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", os.environ["WORKBENCH_HOME"])  # nor their profiles
    monkeypatch.delenv("WORKBENCH_CASE", raising=False)
    monkeypatch.delenv("WORKBENCH_FINDINGS", raising=False)


@pytest.fixture
def model_server(monkeypatch):
    """A model server on the loopback, which the environment names as the one to use."""
    from tests.model_server import serving

    with serving() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A local `Model` with random weights. Its name is its folder."""
    from tests.tiny_model import make_tiny_model
    from workbench.llm import choose_model

    return choose_model(f"local:{make_tiny_model(tmp_path_factory.mktemp('tiny'))}")
