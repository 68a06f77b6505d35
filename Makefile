# `make demo` trains on this machine; `make test` runs what CI runs. See README.md.

# The newest Python gets the newest ansible-core. Override with PYTHON=...
PYTHON ?= $(shell for python in python3.15 python3.14 python3.13 python3.12 python3.11 python3.10 python3; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null && echo $$python && break; done)
VENV ?= .venv
ANSIBLE_CORE ?= ansible-core
SCENARIOS ?= $(patsubst molecule/%/molecule.yml,%,$(wildcard molecule/*/molecule.yml))

export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: setup demo test lint unit molecule test-slow test-oldest docs

setup: $(VENV)/.complete

$(VENV)/.complete: pyproject.toml
	@test -n "$(PYTHON)" || { echo "fxstack needs Python 3.10 or later. On EL8: dnf install python3.12" >&2; exit 1; }
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet uv
	$(VENV)/bin/uv pip install --quiet --system-certs --compile-bytecode --python $(VENV)/bin/python \
		--upgrade-package ansible-core '$(ANSIBLE_CORE)' --editable '.[dev]'
	touch $@

demo: setup
	ansible-playbook -i inventories/local site.yml

test: lint unit molecule

lint: setup
	ruff check
	ruff format --check
	mypy src plugins/action molecule/lab/fxlab
	ansible-lint

unit: setup
	pytest

molecule: setup
	set -e; for scenario in $(SCENARIOS); do molecule test -s $$scenario; done
