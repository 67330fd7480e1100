# Needs Python 3.11+, git and make. If uv is missing, it is installed into .uv/.
UV := $(shell command -v uv || echo .uv/bin/uv)
RUN := $(UV) run --locked
# Most tests spend some time waiting for another process, so there are more runners than cores.
PYTEST := $(RUN) pytest --numprocesses=3 --dist=loadgroup --ignore=tests/chaos
# Without bytecode, every runner and every command under test compiles the whole program again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test slow-test live lint format short-chaos chaos benchmark-projects benchmark-console benchmark-suites benchmark-applications benchmark-tickets benchmarks wheel

demo: $(UV)
	$(RUN) --no-dev tierwork demo

test: $(UV)
	$(PYTEST) -m "not slow"

slow-test: $(UV)
	$(PYTEST) -m slow

# This one calls the real API, and costs money. With no credentials it says so and runs nothing.
live: $(UV)
	$(RUN) python tests/live.py

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	PYTHONPATH=.typing $(RUN) lint-imports

format: $(UV)
	$(RUN) ruff check --fix-only
	$(RUN) ruff format

short-chaos: $(UV)
	$(RUN) pytest tests/chaos

# DATABASE is SQLite or PostgreSQL. Without it, the test runs on both.
chaos: $(UV)
	$(RUN) pytest tests/chaos --long -s $(if $(DATABASE),-k $(DATABASE)) \
		$(if $(FAULTS),--chaos-faults=$(FAULTS)) $(if $(SEED),--chaos-seed=$(SEED))

# COMMANDER and CLICK are clones of those projects. Without them, only memory is measured.
benchmark-projects: $(UV)
	PYTHONPATH=tests $(RUN) python -m benchmarks.projects --memory --repeats $(or $(REPEATS),3) \
		$(if $(COMMANDER),--commander $(COMMANDER)) $(if $(CLICK),--click $(CLICK))

# PLAN is a real plan file whose graph is run as well. ARGS may be, say, "--only Tierwork DBOS".
PLAN ?= $(wildcard ../shared/data/plans/resourcer.tasks.json)
benchmarks: $(UV) $(if $(ARGS),,benchmark-projects benchmark-console benchmark-suites benchmark-applications benchmark-tickets)
	PYTHONPATH=tests $(RUN) --group benchmarks python -m benchmarks $(if $(PLAN),--plan $(PLAN)) $(ARGS)

benchmark-console: $(UV)
	PYTHONPATH=tests $(RUN) python -m benchmarks.console

benchmark-suites: $(UV)
	PYTHONPATH=tests $(RUN) python -m benchmarks.suites

benchmark-applications: $(UV)
	PYTHONPATH=tests $(RUN) python -m benchmarks.services
	PYTHONPATH=tests $(RUN) python -m benchmarks.monorepo

benchmark-tickets: $(UV)
	PYTHONPATH=tests $(RUN) python -m benchmarks.tickets
	PYTHONPATH=tests $(RUN) python -m benchmarks.polling

wheel: $(UV)
	rm -rf build dist
	$(UV) build --wheel

# Debian's Python comes without ensurepip, but may have pip.
.uv/bin/uv:
	(python3 -m venv .uv && .uv/bin/pip install --quiet uv) || (rm -rf .uv && python3 -m pip install --quiet --target .uv uv)
