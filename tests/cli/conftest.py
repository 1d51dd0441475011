import json

import pytest
from click.testing import CliRunner

from tests.repos import small_run
from workbench.cli import main


@pytest.fixture
def workbench():
    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )
        assert result.exit_code == status, result.output
        return result

    run.json = lambda *arguments: json.loads(run(*arguments, "--format", "json").stdout)
    return run


@pytest.fixture
def repo(tmp_path):
    return small_run(tmp_path / "repo")
