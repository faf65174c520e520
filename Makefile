# Needs only Python 3.11 or newer. Everything is installed into .venv and .servers.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo quick test lint docs benchmark refit check-install pin

demo: .venv/base-installed
	@$(BIN)/rca-agent demo

# The everyday tests: something of each layer that needs no outside program, within two minutes on two cores.
QUICK := tests/window tests/files tests/redaction tests/report \
	tests/cli/test_packaging.py tests/kubernetes/test_state.py tests/traces/test_comparison.py \
	$(patsubst %,tests/discovery/test_%.py,lingam pc priors) \
	$(patsubst %,tests/dependencies/test_%.py,join memory) \
	$(patsubst %,tests/ranking/test_%.py,diagnosis frames model) \
	$(patsubst %,tests/evaluation/test_%.py,baselines scores) \
	$(patsubst %,tests/daemon/test_%.py,api config incidents store) \
	$(patsubst %,tests/notifications/test_%.py,events messages new_channel) \
	tests/manual/test_pages.py
quick: .venv/all-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(QUICK) $(ARGS)

test: .venv/all-installed
	$(BIN)/python -m lab.unpack
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/all-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/all-installed
	$(BIN)/python -m mkdocs build

benchmark: .venv/all-installed
	$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m lab.unpack
	$(BIN)/python -m benchmarks $(ARGS)

# Rewrites every shipped weight. The ranker reads the map, so the map is fitted first.
refit: .venv/all-installed
	@test -f "$(CASES)/cases.jsonl" || { echo "Name a folder of labelled cases: make refit CASES=DIR" >&2; exit 2; }
	$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m lab.unpack
	$(BIN)/python -m benchmarks.map_fit
	rm -rf build/lab-cases
	$(BIN)/python -m lab replay --export build/lab-cases
	$(BIN)/python -m benchmarks.fit "$(CASES)" build/lab-cases --same twins petshop --vary "$(CASES)" --write

# Installs the last commit as users would, with each of PYTHONS, and runs the demo.
PYTHONS ?= python3.11 python3.13
check-install:
	sh .ci/check-install $(PYTHONS)

# Needs uv. ARGS=--upgrade moves to the newest versions.
# lingam holds SciPy and NumPy back to releases without wheels for newer Pythons, so those two pins end at 3.12.
pin:
	uv pip compile pyproject.toml --quiet --all-extras --python-version 3.11 --no-header --no-annotate \
		--output-file constraints.txt $(ARGS)
	sed -Ei.old "s/^(numpy|scipy)==.*/& ; python_version < '3.13'/" constraints.txt && rm constraints.txt.old

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/all-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[methods,cluster,aws,lab,dev]'
	@touch $@ .venv/base-installed
