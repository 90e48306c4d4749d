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

# The host tests are of shared code, and those of the advisories and the toolstack are for 4.14.
TEST_DEPS_4.20 := images xen-release guests dom0-programs lint-registers
FULL_DEPS_4.20 := $(addprefix xen-,debug nosf stock optional no-hvm no-pv no-shadow) \
                  status-tool bench-programs xen-unmitigated deb series
TESTS_4.20     := tests/audit/test_audit.py::TestSecretFree
FULL_TESTS_4.20 := $(addprefix tests/,audit features series stress) \
                   $(patsubst %,tests/boot/test_%.py,bochs drop_in firmware hvm_walk linux_guests \
                                                     live_image policy rare_paths roots status_tool)
