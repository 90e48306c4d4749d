"""Kinds of guest that the other tests do not have."""

import pytest

from lab import features, paths, tiny

pytestmark = pytest.mark.full


def test_32_bit_pv(machine):
    guest = tiny.start(machine, "pv32", vcpus=2)
    guest.wait_for_console("checked")
    features.check(machine)
    guest.migrate()
    tiny.finish(guest)


@pytest.mark.xdist_group("amd")
def test_pv_under_the_shim(amd):
    """Under Bochs the shim counts no cores, and divides by zero before it reaches our code."""
    # As QEMU's guest, 4.20 faults on the errata of the K8, and is told that XSAVE needs no room.
    options = "pv-shim console=xen,pv" + ("" if paths.BASE == "4.14" else " xsave=0")
    shim = {"pvshim": 1, "pvshim_path": "/boot/shim", "pvshim_cmdline": options, "msr_relaxed": 1}
    guest = tiny.start(
        amd,
        "selftest",
        type="pvh",
        name="shim",
        args="save shim",
        vcpus=2,
        memory_mib=64,
        extra=shim,
    )
    guest.wait_for_console("type 0, 2 vCPUs")
    assert "Secret-free mitigation policy" in guest.console()
    guest.save("/tmp/saved")
    guest.restore("/tmp/saved")
    tiny.finish(guest)


def test_pv_shadowed_against_l1tf(machine):
    guest = tiny.start(machine, "migrant", args="l1tf", vcpus=3)
    guest.wait_for_console("intact after 0 moves")
    assert f"d{guest.domid} L1TF-vulnerable L1e" in machine.console()
    features.check(machine)
    guest.migrate()
    guest.wait_for_console("intact after 1 moves")
    tiny.tell(guest, "stop")
    tiny.finish(guest)


def test_audit_with_shadow_paging(machine):
    guests = [
        features.start_owner(machine, "canary", "pv", vcpus=2),
        features.start_owner(machine, "canary", "pvh", vcpus=2, hap=0),
    ]
    for guest in guests:
        guest.wait_for_console("connected")
    assert features.audit(machine, stops=8) == {"pv", "pvh"}
    for guest in guests:
        guest.destroy()
