"""Boots a machine under the counter, and runs suites on it."""

import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lab import guest as lab_guest
from lab import progress, tiny
from lab.bench import counter, suites
from lab.bench.configurations import Configuration
from lab.bench.counter import Measurement
from lab.bench.suites import Suite
from lab.bench.symbols import Symbols
from lab.errors import LabError
from lab.guest import Guest, GuestConfig
from lab.machine import Machine, MachineConfig

REPEATS = 3

# The longest command takes under a minute on an idle core.
_PATIENCE = 240

# Scrubbing at boot would go on behind the first measurements.
XEN_OPTIONS = ("bootscrub=off", "dom0_max_vcpus=1", "dom0_vcpus_pin")

# A process with a random layout has a random number of page tables.
_SAME_LAYOUT = "norandmaps"

_TINY_IMAGE = "bench-tiny"
_TINY = f"/guests/{_TINY_IMAGE}"
_TINY_MIB = 16
_DOMAINS_PER_MEASUREMENT = 2
_LINUX_MODULES = ("xen-privcmd", "xen-evtchn", "xen-gntdev", "crc32c_generic", "ext4")
_LINUX_ENVIRONMENT = f"BENCH_DISK={lab_guest.DISK} BENCH_SERVER={lab_guest.DOM0_ADDRESS}"


def dom0_files() -> dict[str, Path]:
    return {
        _TINY: counter.program(_TINY_IMAGE),
        "/bin/bench-linux": counter.program("bench-linux"),
    }


def guest_files() -> dict[str, Path]:
    return {
        **{f"/bin/{name}": counter.program(name) for name in ("bench-linux", "bench-apps")},
        **{path: Path(path) for path in ("/usr/bin/sqlite3", "/usr/bin/tcc")},
    }


def run(
    configuration: Configuration, work: Mapping[Suite, Sequence[str]]
) -> Iterator[tuple[Suite, list[Measurement]]]:
    """Run these cases, each REPEATS times, with one boot for each size of machine."""
    for cpus in sorted({suite.cpus for suite in work}):
        batch = [suite for suite in work if suite.cpus == cpus]
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "counts")
            symbols = Symbols.read(
                MachineConfig(configuration.xen).xen_binary.with_name("xen-syms")
            )
            config = _machine(configuration, batch, counter.qemu_arguments(output, symbols))
            with Machine(config) as machine, output.open() as lines:
                machine.command_timeout = _PATIENCE
                if config.linux_guests:
                    machine.run(f"{_LINUX_ENVIRONMENT} bench-linux serve")
                for suite in batch:
                    cases = [case for case in work[suite] for _ in range(REPEATS)]
                    with progress.step(f"{configuration.name}: {suite.name}"):
                        _RUNNERS[suite.kind](machine, suite, cases)
                    measurements = [counter.parse(line, symbols) for line in lines]
                    if sorted(m.case for m in measurements) != sorted(cases):
                        raise LabError(f"{suite.name} did not report each of its cases")
                    yield suite, measurements


def _machine(
    configuration: Configuration, batch: Sequence[Suite], qemu_args: Sequence[str]
) -> MachineConfig:
    linux = any(suite.kind == "linux" for suite in batch)
    return MachineConfig(
        xen=configuration.xen,
        xen_options=(*XEN_OPTIONS, *configuration.options),
        dom0_options=(_SAME_LAYOUT,),
        cpus=batch[0].cpus,
        files=dom0_files(),
        linux_guests=linux,
        guest_files=guest_files() if linux else {},
        guest_modules=_LINUX_MODULES,
        device_model=any(suite.type == "hvm" for suite in batch),
        accel="tcg",
        qemu_args=qemu_args,
    )


def _placement(suite: Suite, vcpus: int) -> dict[str, object]:
    # By default RDTSC would trap to Xen, and Linux runs it in every system call.
    return {"tsc_mode": "native", "cpus": [str(vcpu % suite.cpus) for vcpu in range(vcpus)]}


def _create_tiny(machine: Machine, suite: Suite, name: str, words: str, vcpus: int = 1) -> Guest:
    return tiny.start(
        machine,
        _TINY_IMAGE,
        type=suite.type,
        name=name,
        args=words,
        vcpus=vcpus,
        memory_mib=_TINY_MIB,
        extra=_placement(suite, vcpus),
        paused=True,
    )


def _peer_count(suite: Suite, cases: Sequence[str]) -> int:
    crowded = suite.peers > 1
    return suite.peers if crowded or set(cases) & set(suites.BETWEEN_DOMAINS) else 0


@contextmanager
def _peers(client: Guest, suite: Suite, count: int) -> Iterator[None]:
    """Run the client's peers, and afterwards destroy them and the client."""
    machine = client.machine
    peers = [
        _create_tiny(machine, suite, f"peer{index}", f"peer={client.domid}")
        for index in range(count)
    ]
    for peer in peers:
        machine.run(f"xl unpause {peer.domid}")
    yield
    for guest in (client, *peers):
        guest.destroy()


def _unpause_until(guest: Guest, text: str) -> str:
    """The first line with this text. dom0 sleeps meanwhile: its polling would be measured."""
    console = f"$(xenstore-read /local/domain/{guest.domid}/console/tty)"
    return guest.machine.run(f"xl unpause {guest.domid} && grep -m 1 '{text}' <{console}").output


def _run_tiny(machine: Machine, suite: Suite, cases: Sequence[str]) -> None:
    count = _peer_count(suite, cases)
    words = " ".join([f"peers={count}", *cases])
    client = _create_tiny(machine, suite, suite.name, words, vcpus=2)
    with _peers(client, suite, count):
        if "RESULT: PASS" not in _unpause_until(client, "RESULT:"):
            raise LabError(f"{suite.name}: {client.console().strip().splitlines()[-1]}")


def _run_linux(machine: Machine, suite: Suite, cases: Sequence[str]) -> None:
    count = _peer_count(suite, cases)
    io = bool(set(cases) & {*suites.IO, *suites.APPLICATIONS})
    config = GuestConfig(
        suite.name,
        suite.type,
        cmdline=f"{_SAME_LAYOUT} iomem=relaxed",
        disk_mib=16 if io else 0,
        network=io,
        vcpus=suite.cpus,
        extra=_placement(suite, suite.cpus),
    )
    client = Guest.create(machine, config, paused=True)
    loads = [case for case in cases if case in suites.APPLICATIONS]
    others = [case for case in cases if case not in loads]
    with _peers(client, suite, count):
        _unpause_until(client, "@@ ready")
        # Outside dom0 the driver passes no hypercalls unless told to.
        client.run("rmmod xen_privcmd && insmod /lab/modules/*xen-privcmd.ko unrestricted=1")
        client.run(f"{_LINUX_ENVIRONMENT} bench-linux peers={count} {' '.join(others)}")
        client.run(f"{_LINUX_ENVIRONMENT} bench-apps {' '.join(loads)}")


def _run_dom0(machine: Machine, suite: Suite, cases: Sequence[str]) -> None:
    # Without vcpus=, 4.20's xl leaves so small a PVH guest no room for its special pages.
    settings = (
        f'name="brief"; type="{suite.type}"; kernel="{_TINY}"; '
        f'memory={_TINY_MIB}; vcpus=1; cpus="0"'
    )
    # The pause lets Xen finish: it frees and scrubs a dead domain's memory later.
    once = f"xl create -q -p /dev/null {shlex.quote(settings)} && xl destroy brief && sleep 0.1"
    command = shlex.quote(" && ".join([once] * _DOMAINS_PER_MEASUREMENT))
    machine.run("sleep 2")  # For the memory of earlier suites' guests.
    for case in cases:
        machine.run(f"bench-linux command {case} {_DOMAINS_PER_MEASUREMENT} {command}")


_RUNNERS = {"tiny": _run_tiny, "linux": _run_linux, "dom0": _run_dom0}
