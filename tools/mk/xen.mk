# The hypervisor's variants and the toolstack.

SERIES_VARIANTS := release debug nosf optional no-hvm no-pv no-shadow
STOCK_VARIANTS  := stock unmitigated
VARIANTS        := $(SERIES_VARIANTS) $(STOCK_VARIANTS) unfixed

TOOLSTACK := $(BUILD)/toolstack

variant-source = $(BUILD)/$(or $(filter unfixed,$(1)),$(if $(filter $(1),$(STOCK_VARIANTS)),stock,series)).id
variant-suffix = $(if $(filter $(1),$(SERIES_VARIANTS)),-$(SERIES_VERSION))
variant-dist   = $(DIST)$(if $(filter-out release,$(1)),/$(1))

.PHONY: toolstack $(VARIANTS:%=xen-%)

# Rewritten only when a setting changes.  The variant's own settings win, and a base may add to them.
$(BUILD)/obj/%.kconfig: tools/kconfig/%.config $(KCONFIG) FORCE
	@mkdir -p $(@D)
	@awk 1 $(KCONFIG) $< $(wildcard tools/kconfig/$(BASE)/$*.config) >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

define variant-rules
$(call variant-dist,$(1))/xen.gz: $(call variant-source,$(1)) $(BUILD)/obj/$(1).kconfig \
                                  tools/scripts/build-xen Config.mk
	@$$(SERIES) checkout $$< $(BUILD)/obj/$(1)
	@XEN_VENDORVERSION=$(call variant-suffix,$(1)) \
	    tools/scripts/build-xen $(BUILD)/obj/$(1) $(BUILD)/obj/$(1).kconfig $$< $$(@D)

# SF_XEN_DIR holds prebuilt variants, which the lab then uses.
xen-$(1): $(if $(SF_XEN_DIR),,$(call variant-dist,$(1))/xen.gz)
endef
$(foreach variant,$(VARIANTS),$(eval $(call variant-rules,$(variant))))

xen-release:     ## Build Secret-Free Xen
xen-debug:       ## Build it with assertions
xen-nosf:        ## Build the series with CONFIG_SECRET_FREE=n
xen-stock:       ## Build the base, with only the series' "Base" sections
xen-unmitigated: ## Build that without speculation hardening
xen-unfixed:     ## Build the base without its security fixes, only to check their tests

ifdef SUITE
# Debian's own, which is what the hypervisor has to work with.  Its libraries need its C library.
TOOLSTACK_LDFLAGS := -Wl,--allow-shlib-undefined

$(BUILD)/toolstack.stamp: $(BASE_STAMP) tools/scripts/unpack-toolstack
	@rm -rf $(TOOLSTACK)
	@$(ORIGINS) tools/scripts/unpack-toolstack $(SUITE) $(BASE) $(TOOLSTACK)
	@touch $@
else
# From the stock source, so the series cannot come to need a toolstack of its own.
$(BUILD)/toolstack.stamp: $(BUILD)/stock.id tools/scripts/build-toolstack
	@$(SERIES) checkout $< $(BUILD)/obj/toolstack
	@rm -rf $(TOOLSTACK)
	@tools/scripts/build-toolstack $(BUILD)/obj/toolstack $(TOOLSTACK)
	@touch $@
endif

toolstack: $(BUILD)/toolstack.stamp ## Build xl and its libraries and daemons
