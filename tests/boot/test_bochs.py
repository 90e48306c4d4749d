"""Intel CPUs: the only run of the VMX, EPT, PCID and shadow stack code."""

import pytest

from lab import paths, policy, tiny
from lab.bochs import SKYLAKE, TIGER_LAKE, BochsMachine
from lab.machine import MachineConfig

pytestmark = pytest.mark.full

NEVER = ["branch-harden", "ibpb-entry=pv", "ibpb-entry=hvm"]


def bochs(xen, model, cpus=1):
    options = []
    if paths.BASE != "4.14" and cpus > 1:
        options.append("x2apic-mode=physical")  # Xen finds no logical ID for the second CPU.
    if paths.BASE != "4.14" and (xen, model) == ("debug", TIGER_LAKE):
        options.append("xsave=0")  # It lists state that has no size, which Xen asserts against.
    return BochsMachine(
        MachineConfig(
            xen=xen,
            xen_options=options,
            cpu_model=model,
            cpus=cpus,
            memory_mib=1024,
            dom0_memory_mib=512,
            files=tiny.files("selftest"),
            time_limit=3600,
        )
    )


def check_modes(machine, expected):
    decisions = policy.decisions(machine.console())
    expected = expected | dict.fromkeys(NEVER, "off")
    assert {name: decisions[name].mode for name in expected} == expected


def run_guests(machine):
    tiny.run(machine, "selftest", type="pv", vcpus=2)
    tiny.run(machine, "selftest", type="pvh", vcpus=2)
    # As Debian's, the release build of 4.20 has no shadow paging.
    if paths.BASE == "4.14" or machine.config.xen == "debug":
        tiny.run(machine, "selftest", type="pvh", vcpus=2, extra={"hap": 0})


@pytest.mark.parametrize("xen", ["release", "debug"])
def test_skylake(xen):
    with bochs(xen, SKYLAKE) as machine:
        check_modes(machine, {"xpti=dom0": "on", "xpti=domu": "on", "rsb=hvm": "on demand"})
        log = machine.console()
        assert "XPTI (64-bit PV only): Dom0 enabled, DomU enabled (with PCID)" in log
        assert "PV L1TF shadowing: Dom0 disabled, DomU enabled" in log
        run_guests(machine)


@pytest.mark.parametrize(("xen", "cpus"), [("release", 1), ("debug", 2)])
def test_tiger_lake(xen, cpus):
    with bochs(xen, TIGER_LAKE, cpus) as machine:
        # Unlike a real one, this Tiger Lake does not claim to be free of MDS.
        check_modes(
            machine,
            {
                "ibrs": "on",
                "bti-thunk": "off",
                "rsb=pv": "from user mode" if paths.BASE == "4.14" else "off",  # It has SMEP.
                "ibpb": "on",
                "md-clear=pv": "on",
                "md-clear=hvm": "on demand",
                "l1d-flush": "off",
                "xpti=domu": "off",
            },
        )
        assert "Enabling Supervisor Shadow Stacks" in machine.console()
        run_guests(machine)
