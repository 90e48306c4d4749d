"""The mitigation policy on a booted host, and how it keeps sibling threads apart."""

import re
import time

import pytest

from lab import policy, qemu, tiny
from lab.machine import Machine, MachineConfig

CANARY = 0x5AFE << 32


def smt_machine(*options, cpus=2, xen="release"):
    return Machine(
        MachineConfig(
            xen=xen,
            xen_options=["dom0_max_vcpus=1", *options],
            cpus=cpus,
            threads=2,
            cpu_model=qemu.THREADED_CPU,
            accel="tcg",
            lockstep=True,
            files=tiny.files("spin"),
        )
    )


def guests_seen_together(machine):
    """Run two busy guests, and return each set of them that the one core held at a stop."""
    for owner in (1, 2):
        guest = tiny.start(machine, "spin", name=f"g{owner}", args=f"canary={CANARY | owner << 11}")
        guest.wait_for_console("vCPU 0 started")

    seen = set()
    stops = 0

    def sample():
        nonlocal stops
        machine.qmp("stop")
        dump = machine.qmp("human-monitor-command", {"command-line": "info registers -a"})
        machine.qmp("cont")
        time.sleep(0.02)
        values = (int(value, 16) for value in re.findall(r"R15=(\w+)", dump))
        seen.add(frozenset(v >> 11 & 31 for v in values if v >> 32 == CANARY >> 32))
        stops += 1
        return stops >= 20 and set().union(*seen) == {1, 2}

    machine.wait_for(sample, "both guests to be seen running")
    return seen


def test_defaults_and_refusals():
    options = ["spec-ctrl=branch-harden,rsb=hvm", "xpti=domu"]
    with Machine(MachineConfig(xen_options=options, cpus=1, accel="tcg")) as machine:
        log = machine.console()
    decisions = policy.decisions(log)

    assert decisions["branch-harden"] == (
        "REFUSED",
        "built without CONFIG_SPECULATIVE_HARDEN_BRANCH",
    )
    assert "A mitigation which spec-ctrl= asks for is not available" in log
    assert decisions["rsb=hvm"] == decisions["xpti=domu"] == ("on", "command line")
    assert decisions["rsb=pv"] == ("on", "XPTI is in use")
    # This CPU has no IBRS.
    assert decisions["bti-thunk"].mode == "on"
    assert decisions["xpti=dom0"].mode == "off"
    # Xen's own report shows what took effect.
    assert re.search(r"Support for HVM VMs:.* RSB", log)
    assert re.search(r"Xen settings: BTI-Thunk:? RETPOLINE", log)
    assert not re.search(r"Xen settings:.*BRANCH_HARDEN", log)
    assert "Dom0 disabled, DomU enabled" in log


@pytest.mark.parametrize("xen", ["release", pytest.param("debug", marks=pytest.mark.full)])
def test_core_scheduling_keeps_guests_apart(xen):
    with smt_machine(xen=xen) as machine:
        assert policy.smt(machine.console()).mode == "core scheduling"
        assert machine.run("xl info threads_per_core").output == "2\n"
        assert {1, 2} not in guests_seen_together(machine)


@pytest.mark.full
def test_the_operator_can_let_guests_share_a_core():
    """This also shows that the test above can fail."""
    with smt_machine("smt=1", "sched-gran=cpu") as machine:
        assert policy.smt(machine.console()).mode == "SHARED between domains"
        assert {1, 2} in guests_seen_together(machine)


def test_unequal_cores_have_their_siblings_parked():
    with smt_machine("maxcpus=3", cpus=4) as machine:
        assert policy.smt(machine.console()) == (
            "siblings parked",
            "core scheduling needs equal cores",
        )
        assert machine.run("xl info nr_cpus && xl info threads_per_core").output == "2\n1\n"


@pytest.mark.full
@pytest.mark.parametrize(
    ("option", "mode", "cpus"),
    [
        ("sched-gran=cpu", "siblings parked", 1),
        ("smt=0", "no siblings", 1),
        ("smt=1", "core scheduling", 2),
        ("spec-ctrl=no", "SHARED between domains", 2),
    ],
)
def test_smt_option(option, mode, cpus):
    with smt_machine(option) as machine:
        assert policy.smt(machine.console()).mode == mode
        assert int(machine.run("xl info nr_cpus").output) == cpus
