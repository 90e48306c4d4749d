# What the tests of the security fixes need.

$(GUEST_DIR)/advisories: $(wildcard tests/guests/advisories/*) $(GUEST_DEPS)
	$(LINK_GUEST)

guests: $(GUEST_DIR)/advisories

$(filter $(BUILD)/dom0/xsa-%,$(DOM0_PROGRAMS)): tests/dom0/xsa.h

$(BUILD)/toolstack-unfixed.stamp: $(BUILD)/unfixed.id tools/scripts/build-toolstack
	@$(SERIES) checkout $< $(BUILD)/obj/toolstack-unfixed
	@tools/scripts/build-toolstack $(BUILD)/obj/toolstack-unfixed $(BUILD)/toolstack-unfixed
	@touch $@

.PHONY: toolstack-unfixed
toolstack-unfixed: $(BUILD)/toolstack-unfixed.stamp

FULL_DEPS += xen-unfixed toolstack-unfixed
