PYTHON ?= python3
BIN := .venv/bin
# The peers have an environment of their own, since ONNX Runtime has no build for Python 3.15.
PEER_PYTHON ?= python3.14
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Playwright's driver may need a library that was unpacked with Chromium.
UNPACKED_LIBRARIES = LD_LIBRARY_PATH="$(CURDIR)/.tools/debian/usr/lib/$$(uname -m)-linux-gnu$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"

.PHONY: demo install test lint benchmark reference pins

## Set up, then sort the bundled sample.
demo: install
	@$(BIN)/postsort demo
	@printf '\nTo have the postsort command in this shell, run:  . $(BIN)/activate\n' >&2

## Put postsort in .venv.
install: .venv/has-postsort

## Set up, then run the tests. ARGS goes to pytest: make test ARGS=tests/web
test: .venv/has-test
	$(BIN)/python -m scripts.install_test_tools
	$(UNPACKED_LIBRARIES) $(BIN)/pytest --numprocesses 3 --dist worksteal $(ARGS)

## Check style, types and the direction of imports.
lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

## Time postsort and its peers side by side. For the options: make benchmark ARGS=--help
benchmark: .venv/has-test .tools/peers/installed
	$(BIN)/python -m scripts.install_test_tools redis postgres tesseract
	$(BIN)/python -m benchmarks.throughput $(ARGS)

## Write docs/reference.md from the commands and settings.
reference: install
	$(BIN)/python -m scripts.write_reference

## Bring constraints.txt in line with pyproject.toml. ARGS=--upgrade takes the newest releases.
pins: install
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --extra test --extra lint --universal --quiet \
		--python-version 3.15 --no-annotate --custom-compile-command 'make pins' \
		--output-file constraints.txt $(ARGS)

.venv/has-pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || \
		{ echo 'postsort needs Python 3.15 or later. Name one: make PYTHON=python3.15' >&2; exit 1; }
	$(PYTHON) -m venv .venv
	@touch $@

.tools/peers/installed: benchmarks/peers/requirements.txt
	$(PEER_PYTHON) -m venv .tools/peers
	.tools/peers/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.venv/has-postsort: .venv/has-pip pyproject.toml constraints.txt
	$(INSTALL) --editable .
	@touch $@

.venv/has-test .venv/has-lint: .venv/has-%: .venv/has-pip pyproject.toml constraints.txt
	$(INSTALL) --editable '.[$*]'
	@touch $@
