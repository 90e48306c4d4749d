"""A guest hypervisor and its guest share a vCPU, but not what Xen did for the other."""

import pytest

from lab import nested, paths
from lab.bochs import BochsMachine

pytestmark = pytest.mark.full


@pytest.mark.parametrize("level", [1, 2])
def test_a_level_leaves_nothing_for_the_other(machine, level):
    if paths.BASE != "4.14" and not isinstance(machine, BochsMachine):
        pytest.skip("this Xen nests only with next-RIP save and decode assists, which QEMU lacks")

    # The same guest, if it stays where it is, shows that there is something to wipe.
    assert nested.residue(machine, plant=level, stay=level) == {"stack", "scratch", "map cache"}
    assert nested.residue(machine, plant=level, stay=3 - level) == set()
