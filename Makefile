PYTHON ?= python3
HAS_GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)

# The extra that brings TensorRT: gpu, gpu-cu13, rtx or rtx-cu13. aarch64 has only the CUDA 13 ones.
GPU_EXTRA ?= $(if $(filter aarch64,$(shell uname -m)),gpu-cu13,gpu)
SERVE_EXTRAS := $(if $(HAS_GPU),[$(GPU_EXTRA)])
# With no GPU, TensorRT-RTX still builds engines. It has wheels for x86-64 only.
NO_GPU_EXTRA := $(if $(filter x86_64,$(shell uname -m)),rtx,cuda12)
TEST_EXTRAS := [dev,$(if $(HAS_GPU),$(GPU_EXTRA),$(NO_GPU_EXTRA))]

# `foveate add` finds PyTorch's environment by its name, which is this one's with "-pytorch".
VENV ?= .venv

.PHONY: install serve pytorch test test-fast test-extras coverage lint

install: $(VENV)/installed

serve: install
	$(VENV)/bin/foveate serve $(ARGS)

# PyTorch brings its own CUDA packages, which would replace those that serving needs.
pytorch: $(VENV)-pytorch/installed

test: .venv-test/installed
	.venv-test/bin/pytest -n 2 --dist loadfile $(ARGS)

# The tests that need no server, compiler or download.
test-fast: .venv-test/installed
	.venv-test/bin/pytest --fast -rfE $(ARGS)

# `make test`, with every process that it starts measured.
coverage: export COVERAGE_PROCESS_START = $(CURDIR)/pyproject.toml
coverage: export COVERAGE_FILE = $(CURDIR)/.coverage
coverage: export PYTHONPATH = $(CURDIR)
coverage: .venv-test/installed
	rm -f .coverage .coverage.*
	$(MAKE) test
	env -u COVERAGE_PROCESS_START sh -c '.venv-test/bin/coverage combine -q && .venv-test/bin/coverage report'

# Apart, because PyTorch and Ray take several gigabytes.
test-extras: pytorch
	$(VENV)-pytorch/bin/pip install --quiet --editable ".[dev-ray,export]"
	$(VENV)-pytorch/bin/pytest tests/extras $(ARGS)

lint: .venv-test/installed
	.venv-test/bin/ruff check
	.venv-test/bin/ruff format --check
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports --no-cache

$(VENV)/installed: EXTRAS = $(SERVE_EXTRAS)
.venv-test/installed: EXTRAS = $(TEST_EXTRAS)
$(VENV)-pytorch/installed: EXTRAS = [export]

%/installed: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/pip install --editable ".$(EXTRAS)"
	touch $@
