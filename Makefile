PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The tests start many processes, and each would compile the project afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint fuzz messages node-packages conformance bench drill pins

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/enterprise-gateway demo $(ARGS)

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --config-file= --strict clients/python
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

# Generated and malformed requests to every route. FUZZ_SEED picks other examples.
FUZZ_EXAMPLES ?= 10
fuzz: install
	FUZZ_EXAMPLES=$(FUZZ_EXAMPLES) $(BIN)/pytest --numprocesses 2 \
		tests/gateway/rest/test_generated_requests.py tests/gateway/test_malformed_requests.py $(ARGS)

# Needs GNU gettext.
messages: install
	$(BIN)/python -m scripts.messages

# These two need Node 22. Once its packages are there, `test` runs their tests too.
node-packages:
	cd tests/clients && npm install --no-audit --no-fund --ignore-scripts
	cd clients/typescript && npm install --no-audit --no-fund

conformance: install node-packages
	$(BIN)/pytest tests/clients $(ARGS)

# These two need PostgreSQL's programs and nginx; `bench` also wrk, uv and npm.
bench: install
	$(BIN)/python -m benchmarks.side_by_side $(ARGS)

drill: install
	$(BIN)/python -m benchmarks.drill $(ARGS)

# Needs uv.
pins:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.txt
