"""Xen runs out of memory, or a guest takes all that it may, and nothing leaks or suffers."""

import re

import pytest

from lab import tiny
from lab.machine import Machine
from lab.stress import testbed
from lab.stress.keeper import Keeper

pytestmark = pytest.mark.xdist_group("exhaustion")

# With the fewest pages that each can need, so that none passes by allocating nothing.
QUICK = {"pv-domain": 4, "pv-vcpus": 30, "grant-table": 3, "set-vectors": 1}
SLOW = {
    **{"hap-domain": 4, "hap-vcpus": 30, "shadow-vcpus": 30, "nest": 2, "monitor": 2},
    **dict.fromkeys(
        ("get-registers", "set-registers", "save", "save-one", "load", "get-vectors"), 1
    ),
}


def starve(bed, operation):
    """The number of tries that failed, each at another page."""
    output = bed.machine.run(f"taskset -c 0 starve {operation}", timeout=1500).output
    print(output, end="")
    return int(output.split()[-1])


@pytest.fixture(scope="module")
def bed():
    # The fewer slots that the map cache has to spare, the better.
    options = ["hvm_fep", "secret-free=mapcache=128"]
    with Machine(testbed.config(xen_options=options, qemu_args=testbed.FAST_CLOCK)) as machine:
        bed = testbed.Testbed(machine)
        # Xen keeps some memory from the first guest on.
        tiny.start(machine, "spin", type="pvh").destroy()
        yield bed
        bed.own_check()


@pytest.mark.parametrize(
    "operation", [*QUICK, *(pytest.param(name, marks=pytest.mark.full) for name in SLOW)]
)
def test_each_allocation_for_the_toolstack_fails(bed, operation):
    before = bed.usage()
    assert starve(bed, operation) >= (QUICK | SLOW)[operation]
    bed.wait_for_domains(1)
    assert bed.usage() == before


def start_glutton(bed, type):
    guest = tiny.start(
        bed.machine, "glutton", type=type, vcpus=32, extra={"max_maptrack_frames": 4}
    )
    guest.wait_for_console("ready")
    return guest


def feed(guest):
    tiny.tell(guest, "go")
    assert tiny.verdict(guest) == ("PASS", "")
    return int(re.search(r"(\d+) refusals", guest.console())[1])


@pytest.mark.parametrize("type", ["pv", pytest.param("pvh", marks=pytest.mark.full)])
def test_each_allocation_for_a_guest_fails(bed, type):
    # Xen keeps the page tables of the global mappings that so many vCPUs first need.
    start_glutton(bed, type).destroy()
    bed.wait_for_domains(1)
    before = bed.usage()
    guest = start_glutton(bed, type)
    ballast = int(bed.machine.run("starve hold").output)
    refusals = feed(guest)
    print(f"{type}: {refusals} refusals")
    assert refusals > 64
    bed.machine.run(f"xl destroy {ballast}")
    guest.destroy()
    bed.wait_for_domains(1)
    assert bed.usage() == before


@pytest.mark.parametrize("type", [pytest.param("pv", marks=pytest.mark.full), "pvh"])
def test_a_guest_that_takes_all_it_may_harms_nobody(bed, type):
    keeper = Keeper(bed, "pv")
    guest = start_glutton(bed, type)
    before = sum(bed.own_check().values())
    assert feed(guest) == 0
    grown = sum(bed.own_check().values()) - before
    print(f"{type}: {grown} more global pages")
    # Active grants, maptrack frames and event channels, as on stock Xen.
    assert grown < 1024

    keeper.check()
    bed.audit("beside a glutton")
    guest.destroy()
    keeper.guest.destroy()
    bed.wait_for_domains(1)


@pytest.mark.full
def test_each_allocation_for_a_new_cpu_fails():
    def cost(command):
        before = bed.usage()
        output = machine.run(command).output
        bed.wait_for_domains(1)
        after = bed.usage()
        print(output, before, after)
        pages = before.free_pages - after.free_pages
        return pages, after.xmalloc_bytes - before.xmalloc_bytes, output

    # A CPU that was online before still has its idle vCPU.
    empty_slots = ("-smp", "1,cores=4,maxcpus=4", *testbed.FAST_CLOCK)
    with Machine(testbed.config(cpus=1, qemu_args=empty_slots)) as machine:
        bed = testbed.Testbed(machine)
        for core in (1, 2, 3):
            place = {"socket-id": 0, "core-id": core, "thread-id": 0}
            machine.qmp("device_add", {"driver": "max-x86_64-cpu", **place})
            machine.run(f"platform add-cpu {core}")
        # xmalloc() may need one more page, or a larger block, for one CPU than for another.
        usual_pages, usual_bytes, _ = zip(
            *(cost(f"xen-hptool cpu-online {cpu}") for cpu in (1, 2)), strict=True
        )
        _, starved_bytes, output = cost("taskset -c 0 starve cpu")

        # Counted while the ballast lives, as what the CPU keeps may pin the ballast's pool pages.
        assert 20 < sum(map(int, re.findall(r"kept (\d+)", output))) <= max(usual_pages)
        assert int(output.split()[-1]) > 20
        assert starved_bytes <= max(usual_bytes)
        bed.own_check()
