# What `make test` and `make lint` do about the second base; see docs/bases.md.

.PHONY: test-4.20 allow-list-4.20

ifeq ($(BASE),4.14)
LINT_TARGETS += allow-list-4.20

test: $(if $(TESTS),,test-4.20)
endif

test-4.20: ## Build on Xen 4.20, boot guests on it and run the short audit
	@$(MAKE) BASE=4.20 test

allow-list-4.20:
	@$(MAKE) BASE=4.20 allow-list

# The host tests and most boot tests are tied to 4.14's source or toolstack.
TEST_DEPS_4.20 := images xen-release guests dom0-programs lint-registers
FULL_DEPS_4.20 := xen-debug xen-stock status-tool deb series
TESTS_4.20     := tests/audit/test_audit.py::TestSecretFree
FULL_TESTS_4.20 := tests/audit tests/boot/test_status_tool.py
