# xen-secret-free, the status tool for dom0.

STATUS_TOOL := $(BUILD)/status/xen-secret-free

$(STATUS_TOOL): $(wildcard tools/status/*.[ch]) $(BUILD)/toolstack.stamp
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -Wall -Wextra -Werror -isystem $(TOOLSTACK)/usr/local/include \
	    -o $@ $(filter %.c,$^) $(TOOLSTACK_LDFLAGS) -L$(TOOLSTACK)/usr/local/lib \
	    -Wl,-rpath-link,$(TOOLSTACK)/usr/local/lib -Wl,-rpath,/usr/lib/xen-$(BASE)/lib \
	    -lxenhypfs -lxentoollog -lyajl

.PHONY: status-tool
status-tool: $(STATUS_TOOL) ## Build xen-secret-free, the status tool

TEST_DEPS += status-tool
