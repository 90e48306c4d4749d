"""Private stacks and registers under NMIs, migration, overflow and the dump keys."""

import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import tiny
from lab.audit import canaries, gdbstub
from lab.audit.memory import XenMemory
from lab.audit.rules import Inspection
from lab.audit.snapshot import Snapshot
from lab.errors import LabError
from lab.machine import Machine, MachineConfig


def config(variant, *options, **changes):
    return MachineConfig(
        variant,
        options,
        memory_mib=768,
        dom0_memory_mib=384,
        files=tiny.files("registers", "spin", "canary"),
        accel="tcg",
        shared_ram=True,
        gdb=True,
        **changes,
    )


def press(machine, key):
    """What a debug key adds to Xen's log, as dom0 reads it."""
    return machine.run(f"xl dmesg -c >/dev/null; xl debug-keys {key}; sleep 1; xl dmesg").output


def nmis_taken(machine):
    return sum(int(n) for n in re.findall(r"\) +\d+\t *(\d+)$", press(machine, "n"), re.M))


def start_checkers(machine, types):
    guests = [tiny.start(machine, "registers", type=t, vcpus=2, paused=True) for t in types]
    machine.run(" && ".join(f"xl unpause {guest.domid}" for guest in guests))
    for guest in guests:
        guest.wait_for_console(r"(?s)started.*started")
    return guests


def finish_checkers(guests):
    for guest in guests:
        tiny.tell(guest, "stop")
    for guest in guests:
        rounds = re.findall(r"checked (\d+) rounds", tiny.finish(guest))
        assert len(rounds) == 2
        assert min(map(int, rounds)) > 20


def storm(machine, guests, swaps):
    """Move every vCPU to the other CPU again and again, with an NMI every few milliseconds."""
    pins = [
        f"xl vcpu-pin {guest.domid} {vcpu} {(vcpu + swap) % 2}"
        for swap in range(swaps)
        for guest in guests
        for vcpu in (0, 1)
    ]
    before = nmis_taken(machine)
    with ThreadPoolExecutor(1) as pool:
        moving = pool.submit(machine.run, " && ".join(pins))
        while not moving.done():
            machine.qmp("inject-nmi")
            time.sleep(0.005)
    moving.result()
    assert nmis_taken(machine) - before > 100


def interrupt_every_instruction(debugger, machine, xen, first, last):
    """Send CPU 0 an NMI before each instruction between two functions, and count them."""
    count = 0
    debugger.run_to(xen.symbols[first], lambda cpu: cpu == 0)
    while (rip := debugger.register(0, "rip")) != xen.symbols[last]:
        rsp = debugger.register(0, "rsp")
        machine.qmp("inject-nmi")
        for address in (xen.symbols["do_nmi"], rip):
            with debugger.breakpoints(address):
                assert debugger.run_for(60, cpu=0) == 0, xen.symbols.name(rip)
        # The handler may share code with what it interrupted.
        while debugger.register(0, "rsp") != rsp:
            debugger.step(0)
            with debugger.breakpoints(rip):
                assert debugger.run_for(60, cpu=0) == 0, xen.symbols.name(rip)
        debugger.step(0)
        count += 1
    return count


def test_registers_survive_migration_and_nmis():
    with Machine(config("release", "nmi=ignore", lockstep=True)) as machine:
        guests = start_checkers(machine, ("pv", "pvh"))
        storm(machine, guests, swaps=3)

        xen = XenMemory(machine)
        with gdbstub.attach(machine) as debugger:
            for _ in range(3):
                path = ("sf_switch_stack", "vcpu_switch_in")
                assert interrupt_every_instruction(debugger, machine, xen, *path) > 40
        finish_checkers(guests)


@pytest.mark.full
@pytest.mark.parametrize("variant", ["release", "debug"])
def test_registers_survive_a_long_storm_on_parallel_cpus(variant):
    with Machine(config(variant, "nmi=ignore", device_model=True)) as machine:
        guests = start_checkers(machine, ("pv", "pvh", "hvm"))
        storm(machine, guests, swaps=20)
        finish_checkers(guests)


def test_dump_keys_show_registers_without_publishing_them():
    birds = canaries.Canaries.fresh(random.Random(1))
    with Machine(config("release", "dom0_vcpus_pin", "dom0_max_vcpus=1")) as machine:
        xen = XenMemory(machine)

        def dump(key):
            text = press(machine, key)
            with gdbstub.attach(machine):
                leaks = Inspection(Snapshot(machine, xen), birds, {}).leaks
            assert not leaks, "\n".join(map(str, leaks))
            return text

        def shown(text):
            return {(canary.owner, canary.kind) for canary in birds.in_text(text)}

        assert re.search(r"(?s)Dumping CPU1 host state.*Xen call trace.*idle_loop", dump("d"))

        for type in ("pv", "pvh"):
            settings = {"uuid": canaries.uuid(type), "cpus": "1"}
            args = f"canary={birds.value(type)}"
            guest = tiny.start(machine, "spin", type=type, args=args, extra=settings)
            guest.wait_for_console("started")

            text = dump("d")
            assert (type, "general register") in shown(text)
            if type == "pv":
                # Xen dumps no HVM guest's stack.
                assert (type, "memory") in shown(text.partition("CPU1 guest state")[2])
                assert re.search(r"(?s)Dumping Dom0 vcpu#0 state.*rax: \w{16}.*stack", dump("0"))
            else:
                machine.run(f"xl pause {guest.domid}")
                assert (type, "general register") in shown(dump("v"))
            assert f"General information for domain {guest.domid}" in dump("q")
            guest.destroy()


@pytest.mark.parametrize("type", ["pv", pytest.param("pvh", marks=pytest.mark.full)])
def test_stack_overflow_gives_a_readable_report(type):
    call_self = bytes.fromhex("e8fbffffff")
    machine = Machine(config("release", "noreboot"))
    with pytest.raises(LabError, match="Xen reported trouble"), machine:
        xen = XenMemory(machine)
        tiny.start(machine, "canary", type=type, args=f"canary={1 << 32}")
        with gdbstub.attach(machine) as debugger:
            # Only the guest copies through a grant.
            function = xen.symbols["do_grant_table_op"]
            debugger.write(debugger.run_to(function), function, call_self)
        machine.wait_for_console("Manual reset required")

    report = machine.console().partition("*** DOUBLE FAULT ***")[2]
    assert re.search(r"RIP: .*do_grant_table_op", report)
    assert "Xen stack overflow" in report
    assert report.count("do_grant_table_op+0x5") > 100
    assert re.search(r"(pv|hvm)_hypercall\+|lstar_enter\+", report)


def test_a_fatal_nmi_inside_xen_gives_a_readable_report():
    """The report copies registers from the top of an IST stack, below a guard page."""
    machine = Machine(config("release", "noreboot", "nmi=fatal", cpus=1))
    with pytest.raises(LabError, match="Xen reported trouble"), machine:
        xen = XenMemory(machine)
        with gdbstub.attach(machine) as debugger:
            debugger.send_nmi(debugger.run_to(xen.symbols["do_softirq"]))
        machine.wait_for_console("Manual reset required")

    assert re.search(r"FATAL TRAP: vec(tor =)? 2", machine.console())
    assert "FATAL PAGE FAULT" not in machine.console()
