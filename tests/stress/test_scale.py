"""Large and sparse hosts."""

import re

import pytest

from lab import tiny
from lab.machine import Machine
from lab.stress import testbed
from lab.stress.keeper import Keeper

pytestmark = pytest.mark.full

FRAMES_PER_GIB = 1 << 18
GUESTS = 100


def host(xen, gib, *options, **settings):
    return Machine(testbed.config(xen, options, memory_mib=gib << 10, **settings))


def run_selftests(machine):
    for type in ("pv", "pvh"):
        tiny.run(machine, "selftest", type=type, vcpus=2)


def test_a_hundred_guests_on_16_gib_and_8_cpus():
    with host("release", 16, "dom0_max_vcpus=2", cpus=8, time_limit=3600) as machine:
        bed = testbed.Testbed(machine)
        keepers = [Keeper(bed, "pv"), Keeper(bed, "pvh")]
        sleepers = [
            tiny.start(machine, "spin", type=("pv", "pvh")[n // 8 % 2], name=f"g{n}", extra=pinned)
            for n in range(GUESTS - len(keepers))
            for pinned in [{"cpus": str(n % 8)}]
        ]
        for guest in sleepers:
            guest.wait_for_console("started")
        run_selftests(machine)
        bed.wait_for_domains(GUESTS + 1)
        for keeper in keepers:
            keeper.check()

        print(bed.own_check())
        snapshot = bed.audit("with 100 guests")
        print(f"{len(snapshot.contexts)} address spaces, {len(snapshot.global_frames)} global")
        assert len(snapshot.cpus) == 8
        assert len(snapshot.contexts) > GUESTS + 8
        assert keepers[0].frame > 4 * FRAMES_PER_GIB
        assert snapshot.global_frames.max() > 4 * FRAMES_PER_GIB


def test_ram_beyond_a_hole_of_a_terabyte():
    # With room for this much, QEMU puts all but 2 GiB above AMD's HyperTransport range.
    # Xen compresses only holes above its first RAM past 4 GiB, so its tables are sparse.
    sparse = ("-m", "slots=1,maxmem=1100G", "-global", "max-x86_64-cpu.phys-bits=44")
    with host("debug", 4, qemu_args=sparse) as machine:
        bed = testbed.Testbed(machine)
        keepers = [Keeper(bed, "pv"), Keeper(bed, "pvh")]
        assert keepers[0].frame >= 1024 * FRAMES_PER_GIB
        run_selftests(machine)
        for keeper in keepers:
            keeper.guest.migrate()
            keeper.check()
        bed.own_check()


def boot_cost(xen, gib):
    """Xen's instructions until it starts dom0, and the pages that it keeps for itself."""
    with host(xen, gib, "console_timestamps=raw", cpus=1) as machine:
        text = machine.console()
        first = re.search(r"\(XEN\) \[(\w{16})\]", text)[1]
        last = re.search(r"\[(\w{16})\] Freed \d+kB init memory", text)[1]
        # This step waits for the RTC's next second.
        wait = re.search(r"\[(\w{16})\].*\n.*\[(\w{16})\] Allocated console ring", text)
        ticks = int(last, 16) - int(first, 16) - (int(wait[2], 16) - int(wait[1], 16))
        free = testbed.Testbed(machine).usage().free_pages
        # In lockstep, the TSC ticks four times for each instruction.
        return ticks // 4, gib * FRAMES_PER_GIB - free - (machine.config.dom0_memory_mib << 8)


@pytest.mark.parametrize("xen", ["release", "stock"])
def test_boot_grows_no_faster_than_ram(xen):
    costs = [boot_cost(xen, gib) for gib in (4, 8, 16)]
    print(xen, costs)
    for small, medium, large in zip(*costs, strict=True):
        assert 0 < (large - medium) / 8 <= 1.05 * (medium - small) / 4
