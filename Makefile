# Needs only Python 3 with pip, and make. Everything is installed under .venv.
ENV := $(CURDIR)/.venv/env
PEERS := $(CURDIR)/.venv/peers

# rpy2 and reticulate must both find this environment's R and Python, and no other.
export PATH := $(ENV)/bin:$(PATH)
export RETICULATE_PYTHON := $(ENV)/bin/python
export PYTHONNOUSERSITE := 1
export R_LIBS_USER := $(CURDIR)/.venv/r-library
unexport R_HOME PYTHONHOME

.PHONY: demo test test-peers lint check-r fuzz bench env r-package clean

demo: r-package
	@echo "== R writes ChickWeight to a SequenceExample file and reads it back in padded batches"
	Rscript examples/chickweight.R .venv/chickweight.tfrecord
	@echo "== Python reads the same file"
	python examples/chickweight.py .venv/chickweight.tfrecord

test: env
	python -m pytest -q

test-peers: .venv/peers.done
	"$(PEERS)/bin/python" -m pytest -q tests/peers

lint: r-package
	ruff check
	ruff format --check
	lint-imports
	Rscript scripts/lint.R
	mypy

check-r: env
	bash scripts/check_r.sh

fuzz: env
	python -m tests.fuzz.run

# ROWS picks modules or rows by name: make bench ROWS="files tokens"
bench: .venv/peers.done r-package
	"$(PEERS)/bin/python" -m benchmarks $(ROWS)

env: .venv/python.done

r-package: env
	mkdir -p "$(R_LIBS_USER)"
	R CMD INSTALL --library="$(R_LIBS_USER)" r-package > .venv/r-install.log 2>&1 || (cat .venv/r-install.log; false)

clean:
	rm -rf .venv

.venv/conda.done: environment.yml
	python3 -m pip install --quiet --upgrade --target .venv/installer py-rattler pyyaml
	PYTHONPATH=.venv/installer python3 scripts/create_env.py environment.yml "$(ENV)"
	touch $@

.venv/python.done: .venv/conda.done pyproject.toml
	"$(ENV)/bin/python" -m pip install --quiet --editable ".[dev]"
	touch $@

.venv/peers.done: .venv/python.done
	"$(ENV)/bin/python" -m venv --system-site-packages "$(PEERS)"
	"$(PEERS)/bin/python" -m pip install --quiet --editable ".[peers]"
	touch $@
