"""Machines that several files share, as booting one costs more than most tests."""

import pytest

from lab import features, paths
from lab.bochs import SKYLAKE, BochsMachine
from lab.machine import Machine

GUESTS = (
    "canary",
    "migrant",
    "nested",
    "peer",
    "pv32",
    "registers",
    "reservation",
    "spin",
    "watched",
)


def config(**changes):
    return features.config(
        "optional",
        *("argo=1", "altp2m=1", "pv-l1tf=domu"),
        "nmi=dom0",  # A debug key sends one, at which a debug build would stop.
        guests=GUESTS,
        programs=("introspect", "platform"),
        files={"/boot/shim": paths.hypervisor_dir("optional") / "xen"},
        time_limit=7200,
        **changes,
    )


@pytest.fixture(scope="session")
def booted_amd():
    with Machine(config()) as machine:
        yield machine


@pytest.fixture(scope="session")
def booted_intel():
    # Shadow stacks rule out 32-bit PV guests.
    small = config(cpu_model=SKYLAKE, cpus=1)
    with BochsMachine(small) as machine:
        yield machine


def checked(machine):
    yield machine
    features.check(machine)
    machine.check_console()


@pytest.fixture
def amd(booted_amd):
    yield from checked(booted_amd)


@pytest.fixture
def intel(booted_intel):
    yield from checked(booted_intel)


@pytest.fixture(
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("amd", "intel")]
)
def machine(request):
    """Each of the two in turn."""
    return request.getfixturevalue(request.param)
