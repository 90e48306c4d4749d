# Tests and linters.  Other files add to TEST_DEPS, FULL_DEPS and LINT_TARGETS.

TEST_DEPS    += images xen-release xen-debug xen-nosf xen-stock
FULL_DEPS    += xen-unmitigated deb series
LINT_TARGETS += lint-python lint-shell lint-c lint-registers

# Boot tests keep two CPUs each busy for part of the time only.
TEST_JOBS ?= 2
PYTEST = $(PYTHON) -m pytest -v --numprocesses=$(TEST_JOBS) --dist=loadgroup --durations=15

# A base may have a list of its own.
for-base = $(or $($(1)_$(BASE)),$($(1)))

RUFF := build/venv/bin/ruff

.PHONY: test full-packages test-full lint lint-python lint-shell lint-c lint-registers

test: packages $$(call for-base,TEST_DEPS) ## Build everything and run the tests [TESTS='pytest arguments']
	$(PYTEST) -m 'not full' $(or $(TESTS),$(TESTS_$(BASE)))

full-packages: packages
	@tools/scripts/packages install tools/packages/full/*.txt

test-full: full-packages $$(call for-base,TEST_DEPS) $$(call for-base,FULL_DEPS) ## Run the long tests too
	$(PYTEST) $(or $(TESTS),$(FULL_TESTS_$(BASE)))

lint: packages $$(LINT_TARGETS) ## Check the Python, shell and C, and the binary for vector registers

# Debian 12 has no ruff.
$(RUFF): tools/packages/requirements.pip
	/usr/bin/python3 -m venv build/venv
	build/venv/bin/pip install --quiet --force-reinstall -r $<

lint-python: $(RUFF)
	$(RUFF) check tools tests
	$(RUFF) format --check tools tests
	$(PYTHON) -m mypy tools

lint-shell:
	grep -rlE '^#!/bin/(ba|busybox )?sh|^# shellcheck shell=' configure .ci tools tests | \
	    xargs shellcheck --external-sources

# Xen is GNU C, in which void pointers count bytes.
lint-c:
	cppcheck --quiet --error-exitcode=1 --inline-suppr --enable=warning,portability \
	    --library=tools/cppcheck.cfg --suppress=arithOperationsOnVoidPointer \
	    --platform=unix64 --std=c11 -j $(JOBS) $(wildcard xen) tests tools

lint-registers: xen-release
	tools/scripts/check-registers $(if $(SF_XEN_DIR),$(SF_XEN_DIR)/release,$(DIST))/xen-syms
