"""Creating and destroying guests leaves Xen's memory as it was."""

import pytest

from lab import paths, tiny
from lab.machine import Machine
from lab.stress import testbed

KINDS = {"pv": ("pv", {}), "hap": ("pvh", {}), "shadow": ("pvh", {"hap": 0})}
if paths.BASE != "4.14":
    del KINDS["shadow"]  # Its release build has none.


def cycle(bed, count):
    """In dom0, since the lab's round trips would take longer than the guests do."""
    bed.machine.run(
        f"set -- {' '.join(KINDS)}; for i in $(seq {count}); do"
        "  log=/var/log/xen/console/guest-$1.log; : >$log;"
        "  xl create -q /etc/xen/$1.cfg || exit;"
        "  until grep -q RESULT $log; do sleep 0.05; done;"
        "  grep 'RESULT: PASS' $log >/dev/null && xl destroy $1 || exit;"
        '  set -- "$@" $1; shift;'
        "done",
        timeout=600 + 10 * count,
    )
    bed.wait_for_domains(1)


def state(bed):
    global_pages = bed.own_check()
    return bed.usage(), global_pages, len(bed.audit("without guests").global_frames)


@pytest.mark.parametrize("count", [6, pytest.param(1000, marks=pytest.mark.full)])
def test_memory_is_back_where_it_began(count):
    config = testbed.config("release", ["dom0_max_vcpus=1"], time_limit=12000)
    with Machine(config) as machine:
        bed = testbed.Testbed(machine)
        # This writes the configurations, and has Xen make what it keeps from the first guest on.
        for name, (type, extra) in KINDS.items():
            tiny.run(machine, "selftest", name=name, type=type, vcpus=2, memory_mib=8, extra=extra)
        bed.wait_for_domains(1)
        bed.own_check()

        before = state(bed)
        cycle(bed, count)
        after = state(bed)
        print(before, after, sep="\n")
        assert after == before

        # One guest would show.
        tiny.start(machine, "spin", paused=True)
        assert all(held != free for held, free in zip(state(bed), after, strict=True))
