PYTHON ?= python3
BIN := .venv/bin

CORPUS ?= ../shared/field/corpus

.PHONY: demo test lint benchmark train wheel

demo: .venv/installed
	$(BIN)/lagwise forecast examples/garden.xlsx --horizon 12 --hierarchy "region/store * category/product" \
		--whole --out plan.xlsx --report plan.html
	$(BIN)/lagwise stock examples/garden.xlsx --lead-time 2 --review 1 --hierarchy "region/store * category/product"
	$(BIN)/lagwise score plan.xlsx examples/garden-january.xlsx

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: .venv/installed
	$(BIN)/python -m pip install --quiet hatchling "numba==0.68.*"
	HATCH_BUILD_HOOK_ENABLE_CUSTOM=true $(BIN)/python -m hatchling build --target wheel --clean

benchmark: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks $(TOPICS)

train: .venv/installed-dev
	$(BIN)/python -m pip install --quiet --editable ".[neural]"
	$(BIN)/python -m training $(CORPUS)

.venv-peers/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --editable . --requirement benchmarks/requirements.txt
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
