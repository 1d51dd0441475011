bin := ".venv/bin"

# Run everything that CI runs
check: lint test

# Make .venv, with the package and its development tools
setup:
    python3 -m venv .venv
    {{bin}}/pip install -q -e '.[dev]'

# Open the two constructed runs
demo:
    {{bin}}/workbench demo

test *arguments:
    {{bin}}/pytest -n auto {{arguments}}

# Measure each speed target beside its baseline
benchmark *arguments:
    {{bin}}/python -m tests.benchmarks.speed {{arguments}}

lint:
    {{bin}}/ruff check .
    {{bin}}/ruff format --check .
    {{bin}}/mypy --strict workbench
    {{bin}}/lint-imports

format:
    {{bin}}/ruff check --fix --quiet . || true
    {{bin}}/ruff format .
