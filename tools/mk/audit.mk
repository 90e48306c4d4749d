# The audit, and the programs that it and its tests run in dom0.

# A base that Debian maintains has upstream's security fixes, so ours need no tests there.
DOM0_SOURCES  := $(filter-out $(if $(SUITE),tests/dom0/xsa-%),$(wildcard tests/dom0/*.c))
DOM0_PROGRAMS := $(DOM0_SOURCES:tests/dom0/%.c=$(BUILD)/dom0/%)
DOM0_PREFIX   := $(BUILD)/toolstack/usr/local

$(BUILD)/dom0/%: tests/dom0/%.c tests/guests/canary.h tests/dom0/domain.h | toolstack
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -Wall -Wextra -Werror -D__XEN_TOOLS__ -isystem $(DOM0_PREFIX)/include \
	    -o $@ $< $(TOOLSTACK_LDFLAGS) -L$(DOM0_PREFIX)/lib -Wl,--as-needed,-rpath-link,$(DOM0_PREFIX)/lib \
	    -lxenctrl -lxencall -lxendevicemodel -lxenevtchn -lxenforeignmemory -lxentoollog

.PHONY: dom0-programs audit

dom0-programs: $(DOM0_PROGRAMS)

audit: packages xen-release xen-stock images guests dom0-programs ## Look for leaks from outside, on ours and on stock [AUDIT='--help']
	@$(PYTHON) -m lab.audit $(AUDIT)

TEST_DEPS += dom0-programs
