# From the pinned tarball, patches/ and xen/ to source trees, and back.

DOWNLOADS    := build/downloads
SUITE        := $(BASE_SUITE_$(BASE))
BASE_STAMP   := $(BUILD)/base-$(BASE_SHA256_$(BASE)).stamp
STORE        := $(BUILD)/store.git
SOURCE       := $(BUILD)/source/series
BASE_SOURCE  := $(BUILD)/source/stock
TREE         ?= $(BUILD)/tree

SERIES := $(PYTHON) -m series --store $(STORE) --patches patches/$(BASE) --overlay xen \
          $(addprefix --asm-dir ,$(BASE_ASM_$(BASE)))

ORIGINS := TARBALL='$(TARBALL)' FALLBACK_TARBALL='$(FALLBACK_TARBALL)' \
           MIRROR='$(MIRROR)' SECURITY_MIRROR='$(SECURITY_MIRROR)'

# The stamp holds the version that is in the store, which may have replaced the pinned one.
BASE_VERSION = $(or $(firstword $(file <$(BASE_STAMP))),$(BASE_VERSION_$(BASE)))

# Whoever names a file or forbids following wants the pinned one after all.
ifneq ($(BASE_VERSION),$(BASE_VERSION_$(BASE)))
$(BASE_STAMP): $(if $(TARBALL)$(filter-out yes,$(FOLLOW)),FORCE)
endif

.PHONY: build-packages source tree export series update-base

build-packages:
	@tools/scripts/packages check tools/packages/build.txt

$(BASE_STAMP): | build-packages
	@base=$$($(ORIGINS) tools/scripts/get-base $(BASE_VERSION_$(BASE)) $(BASE_PATH_$(BASE)) \
	    $(BASE_SHA256_$(BASE)) $(DOWNLOADS) $(if $(filter yes,$(FOLLOW)),$(SUITE))) && \
	    rm -f $(BUILD)/base-*.stamp && $(SERIES) import $${base#* } && echo "$$base" >$@

# series.id and stock.id name git trees, and are rewritten only when those change.
$(BUILD)/%.id: $(BASE_STAMP) FORCE | build-packages
	@$(SERIES) apply $(if $(LOCAL_PATCHES),--local '$(LOCAL_PATCHES)') $* $@

source: $(BUILD)/series.id $(BUILD)/stock.id
	@$(SERIES) checkout $(BUILD)/series.id $(SOURCE)
	@$(SERIES) checkout $(BUILD)/stock.id $(BASE_SOURCE)

tree: $(BASE_STAMP) ## Make or update a git tree of the base and the series, to edit [TREE=dir]
	@$(SERIES) tree $(TREE)

export: ## Write that tree's commits back to patches/ and xen/ [TREE=dir]
	@$(SERIES) export $(if $(OVERWRITE),--overwrite) $(TREE)

update-base: $(BASE_STAMP) ## Move the pin to Debian's current source, and rebase the series [BASE=4.20]
	@$(ORIGINS) tools/scripts/update-base $(BASE) '$(SUITE)' $(BASE_VERSION_$(BASE)) \
	    $(BASE_SHA256_$(BASE)) $(DOWNLOADS) env $(SERIES) rebase $(TREE)

series: $(BASE_STAMP) ## Write the series as mails, with a cover letter, to dist/
	@$(SERIES) mail $(firstword $(wildcard patches/cover-letter-$(BASE).txt) patches/cover-letter.txt) \
	    $(DIST)/series
