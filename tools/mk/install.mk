# What goes on a physical machine.

# Without the commit that Debian may have added, which does not sort.
VERSION = $(firstword $(subst -, ,$(BASE_VERSION)))-$(SERIES_VERSION)
STAGING := $(BUILD)/staging

# Where Debian's wrappers and services look for the running hypervisor's tools.
DEBIAN_PREFIX    := /usr/lib/xen-$(BASE)
DEBIAN_TOOLSTACK := $(BUILD)/toolstack-debian

.PHONY: install deb iso

# This sorts below Debian's xen-4.20-amd64, so GRUB's first Xen entry stays Debian's.
BOOT_NAME = xen-$(if $(SUITE),$(VERSION:$(BASE).%=$(BASE)-%),$(VERSION))

# GRUB makes a menu entry of anything else that is named /boot/xen*.
define install-hypervisor
install -D -m 644 $(DIST)/xen.gz $(1)/boot/$(BOOT_NAME).gz
install -D -m 644 $(DIST)/xen.config $(1)/boot/$(BOOT_NAME).config
install -D -m 644 -t $(1)/usr/lib/xen-secret-free $(DIST)/xen.efi $(DIST)/xen-syms
endef

define install-status-tool
install -D -t $(1)/sbin $(STATUS_TOOL)
install -D -m 644 -t $(1)/share/man/man8 tools/status/xen-secret-free.8
endef

install: xen-release toolstack status-tool ## Install without packages [DESTDIR=dir]
	$(call install-hypervisor,'$(DESTDIR)')
	$(call install-status-tool,'$(DESTDIR)'/usr/local)
ifndef SUITE
	cp -R --remove-destination $(TOOLSTACK)/usr '$(DESTDIR)'/
	cp -R --no-clobber $(TOOLSTACK)/etc '$(DESTDIR)'/
	mkdir -p $(addprefix '$(DESTDIR)'/var/,lib/xen lib/xenstored log/xen)
endif

$(DEBIAN_TOOLSTACK).stamp: $(BUILD)/stock.id tools/scripts/build-toolstack
	@$(SERIES) checkout $< $(BUILD)/obj/toolstack-debian
	@tools/scripts/build-toolstack $(BUILD)/obj/toolstack-debian $(DEBIAN_TOOLSTACK) \
	    --prefix=$(DEBIAN_PREFIX) --sbindir=$(DEBIAN_PREFIX)/bin --enable-rpath \
	    --libexecdir=/usr/lib --with-libexec-leaf-dir=xen-$(BASE)
	@touch $@

# package NAME: from the files in $(STAGING)/NAME.
package = UTILS='$(if $(SUITE),xen-utils-$(BASE),xen-secret-free-utils (= @VERSION@))' \
          tools/scripts/build-deb $(1) $(subst -,+,$(VERSION)) $(STAGING)/$(1) $(DIST)

# The toolstack's scripts lack their Python modules.  Without a pygrub of its own, libxl runs Debian's.
deb: xen-release status-tool $(if $(SUITE),,$(DEBIAN_TOOLSTACK).stamp) ## Build Debian packages into dist/
	rm -rf $(STAGING) $(DIST)/*.deb
	$(call install-hypervisor,$(STAGING)/xen-secret-free-hypervisor)
	install -D tools/debian/grub/menu-entry \
	    $(STAGING)/xen-secret-free-hypervisor/etc/grub.d/42_secret_free_xen
	install -D -m 644 tools/debian/grub/default.cfg \
	    $(STAGING)/xen-secret-free-hypervisor/etc/default/grub.d/xen_secret_free.cfg
ifdef SUITE # The same Xen as Debian's, so guests that it saves at shutdown come back.
	sed -i 's/^SECRET_FREE_XEN_IS_DEFAULT=no/SECRET_FREE_XEN_IS_DEFAULT=yes/' \
	    $(STAGING)/xen-secret-free-hypervisor/etc/default/grub.d/xen_secret_free.cfg
endif
	$(call package,xen-secret-free-hypervisor)
ifndef SUITE
	mkdir -p $(STAGING)/xen-secret-free-utils
	cd $(DEBIAN_TOOLSTACK) && cp -a --parents .$(DEBIAN_PREFIX)/bin .$(DEBIAN_PREFIX)/boot \
	    .$(DEBIAN_PREFIX)/lib/*.so.* $(abspath $(STAGING))/xen-secret-free-utils
	grep -rlI '^#!' $(STAGING)/xen-secret-free-utils | xargs rm
	$(call package,xen-secret-free-utils)
endif
	$(call install-status-tool,$(STAGING)/xen-secret-free/usr)
	$(call package,xen-secret-free)

iso: images status-tool guests bench-programs xen-release xen-stock xen-unmitigated ## Build a live image for BIOS and UEFI
	@mkdir -p $(DIST)
	tools/xenlab iso $(DIST)/secret-free-xen.iso
