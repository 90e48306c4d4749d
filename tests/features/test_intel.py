"""VMX, EPT, PCID and shadow stacks, audited from outside. This is the Intel boot of `make test`."""

from lab import features, nested
from lab.audit import paging
from lab.audit.layout import Tier
from lab.audit.memory import XenMemory
from lab.audit.rules import Inspection
from lab.audit.snapshot import Snapshot
from lab.bochs import TIGER_LAKE, BochsMachine


def leaks_with_a_planted_canary(machine):
    """Only the dump of the RAM changes."""
    with machine.stopped():
        xen = XenMemory(machine)
        address = paging.translate(xen.ram, xen.idle_root, xen.symbols["saved_cmdline"])
        xen.ram.write(address, features.CANARIES.value("pvh"))
        return Inspection(Snapshot(machine, xen), features.CANARIES, {}).leaks


def test_tiger_lake_passes_the_audit():
    config = features.config(
        "release", "pcid=1", guests=["canary", "nested"], cpu_model=TIGER_LAKE, cpus=1
    )
    with BochsMachine(config) as machine:
        assert "Enabling Supervisor Shadow Stacks" in machine.console()
        assert "Hardware Assisted Paging (HAP) detected" in machine.console()
        assert nested.residue(machine, plant=1, stay=2) == set()

        # By the time that Xen refuses this, the domain has VMX's APIC access page.
        settings = "name='refused'; type='pvh'; memory=16; kernel='/guests/canary'"
        refusal = machine.run(f'xl create /dev/null "{settings}; max_grant_frames=0"', check=False)
        assert "domain creation fail" in refusal.output

        for kind in ("pv", "pvh"):
            guest = features.start_owner(machine, "canary", kind, vcpus=2)
            guest.wait_for_console("connected")
        assert features.audit(machine, stops=4) == {"pv", "pvh"}
        assert features.own_check(machine) == "passed"

        [leak] = leaks_with_a_planted_canary(machine)
        assert (leak.tier, leak.owner) == (Tier.GLOBAL, "pvh")
