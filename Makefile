# Each target does its own set-up, in .venv. All it needs is Python 3.11+ and a C/C++ compiler.

PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11 python3.14; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
DONE := .venv/done
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python .venv
KERNEL_SOURCES := $(wildcard $(foreach folder,walker_ext walker_ext/*,$(addprefix $(folder)/*.,pyx pxd h)))

# Else hnswlib is compiled for this processor, and crashes on an older one.
export HNSWLIB_NO_NATIVE := 1
MAKEFLAGS += --no-print-directory

.PHONY: install develop demo test lint format bench dist clean

# Two jobs, so that the dependencies arrive while the kernels compile.
install:
	@$(MAKE) --silent --jobs=2 $(DONE)/command >&2
	@$(BIN)/python -m compileall -q stream_app walker_ext

develop:
	@$(MAKE) --silent --jobs=2 $(DONE)/command $(DONE)/extras >&2
	@$(BIN)/python -m compileall -q stream_app walker_ext

demo: install
	@$(BIN)/cowatch demo $(ARGS)

test: develop
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: develop
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(BIN):$$PATH" cython-lint $(filter-out %.h,$(KERNEL_SOURCES))
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

format: develop
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/python docs/settings_page.py

bench: develop
	$(BIN)/python -m benchmarks $(ARGS)

# The wheel reuses the kernels that are compiled already.
dist: install
	$(BIN)/uv build --quiet --clear --sdist --wheel --no-build-isolation --python .venv

clean:
	rm -rf .venv build dist *.egg-info walker_ext/*/*.so

$(DONE)/tools:
	$(if $(PYTHON),,$(error cowatch needs Python 3.11 or later: install it, or pass PYTHON=/path/to/python))
	echo "Setting up .venv. The first time takes a minute or two."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(INSTALL) 'cython>=3.3.2,<4' 'setuptools>=77'
	mkdir -p $(DONE) && touch $@

$(DONE)/dependencies: pyproject.toml $(DONE)/tools
	echo "Installing the dependencies"
	$(INSTALL) --requirements pyproject.toml
	touch $@

$(DONE)/extras: $(DONE)/dependencies
	echo "Installing the extras and the development tools"
	$(INSTALL) --requirements pyproject.toml --all-extras
	touch $@

$(DONE)/kernels: setup.py $(KERNEL_SOURCES) $(DONE)/tools
	echo "Compiling the kernels"
	$(BIN)/python setup.py --quiet build_ext --inplace $(if $(filter setup.py,$?),--force)
	touch $@

$(DONE)/command: $(DONE)/dependencies $(DONE)/kernels
	KERNELS_ARE_BUILT=1 $(BIN)/uv pip install --quiet --python .venv --no-deps --no-build-isolation --editable .
	touch $@
