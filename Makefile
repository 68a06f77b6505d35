# `make demo` trains on this machine; `make test` runs what CI runs. See README.md.

# The newest Python gets the newest ansible-core. Override with PYTHON=...
PYTHONS ?= python3.15 python3.14 python3.13 python3.12 python3.11 python3.10 python3
PYTHON ?= $(shell for python in $(PYTHONS); do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null && echo $$python && break; done)
VENV ?= .venv
ANSIBLE_CORE ?= ansible-core
JOBS ?= 2
# For the targets that run in a release. This one is what `make demo` installs.
RELEASE ?= $(HOME)/.local/opt/fxstack/$(shell uname -m)/current
ON_TWO_RANKS = "$(RELEASE)/bin/fxstack" run --ranks-per-node 2 -- "$(RELEASE)/bin/python"

# `default` compiles the Horovod that the scenarios after the light ones take from the cache.
SCENARIOS := default survey preflight proxy os_packages python mpi slurm samples training kernels acceptance release venv mirror bundle modulefile
SLOW_SCENARIOS := airgap faults gloo python_source pjm tf22 teaching large sites interruptions package
SPACK_SCENARIOS := spack spack_slurm

export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: setup demo test lint unit molecule test-slow test-broken test-spack test-spack-builds test-emulated test-oldest \
	test-horovod spack-builds lab-image docs controller-lock benchmark-bundle benchmark-deploy benchmark-drift \
	benchmark-kernels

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

test: setup
	$(MAKE) --jobs=$(JOBS) --output-sync=target unit lint lab-image
	$(MAKE) molecule

lint: setup
	ruff check
	ruff format --check
	mypy src plugins/action spack_repo stacks/configure benchmarks
	cd molecule/lab && mypy --strict fxlab fxlab_testinfra.py lab
	ansible-lint

unit: setup
	pytest

molecule: lab-image
	$(MAKE) --jobs=$(JOBS) --output-sync=target $(SCENARIOS:%=molecule-%)

test-slow: lab-image
	$(MAKE) --jobs=$(JOBS) --output-sync=target $(SLOW_SCENARIOS:%=molecule-%)

test-broken: lab-image
	pytest --capture=no molecule/lab/test_broken_roles.py

# These two need SPACK_ROOT. With it, `make test` runs the first too.
test-spack: setup
	pytest spack_tests

test-spack-builds: lab-image
	@test -n "$(SPACK_ROOT)" || { echo "Set SPACK_ROOT: see docs/testing.md." >&2; exit 1; }
	$(MAKE) --jobs=$(JOBS) --output-sync=target spack-builds $(SPACK_SCENARIOS:%=molecule-%)

spack-builds: setup
	pytest spack_tests -m builds

test-emulated: setup
	pytest emulation

# The whole matrix, of which the scenarios venv and tf22 run a part.
test-horovod:
	$(ON_TWO_RANKS) molecule/venv/files/two_ranks --full $(ONLY)

# The cluster scenario on RHEL 8's own ansible-core, which runs on Python 3.10 to 3.12.
test-oldest:
	$(MAKE) VENV=.venv-oldest ANSIBLE_CORE='ansible-core==2.16.*' PYTHONS='python3.12 python3.11 python3.10' \
		molecule-default

lab-image: setup
	molecule/lab/lab image

# Each scenario has a lab of its own, numbered by its place in the lists, and starts from a clean state.
molecule-%: setup
	export FXSTACK_LAB_ID=$$(printf '%s\n' $(SCENARIOS) $(SLOW_SCENARIOS) $(SPACK_SCENARIOS) | grep -nx $* | cut -d: -f1) \
		MOLECULE_GLOB='molecule/*/molecule.yml' MOLECULE_EPHEMERAL_DIRECTORY="$(CURDIR)/.lab/molecule/$*" && \
	rm -rf "$$MOLECULE_EPHEMERAL_DIRECTORY" && molecule test -s $*

docs: setup
	python docs/write_variables.py

controller-lock: setup
	python -m fxstack._bundle.controller_lock

benchmark-bundle: setup
	python benchmarks/bundle.py

benchmark-deploy: setup
	PYTHONPATH=molecule/lab python -m benchmarks.deploy $(ONLY:%=--only=%)

benchmark-drift:
	$(ON_TWO_RANKS) benchmarks/drift.py

benchmark-kernels: setup
	python -m benchmarks.kernels
	python -m benchmarks.kernels.memory
