# Secret by default: global memory needs a reason in docs/allow-list.md.

TEST_DEPS    += source
LINT_TARGETS += allow-list

.PHONY: allow-list

allow-list: source ## Check that whatever allocates global memory is on the allow-list
	$(PYTHON) -m allow_list --base $(BASE) $(SOURCE)/xen \
	    $(addsuffix $() --inherit,$(wildcard docs/allow-list-$(BASE).md)) docs/allow-list.md
