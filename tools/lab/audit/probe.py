"""Makes a CPU that is stopped inside Xen really read an address."""

import numpy as np

from lab.audit import layout, paging
from lab.audit.gdbstub import Debugger
from lab.audit.memory import XenMemory
from lab.audit.ram import PAGE_SHIFT
from lab.errors import LabError

_LOAD = bytes.fromhex("488b07")  # mov (%rdi), %rax
_FAULT_HANDLERS = ("page_fault", "entry_PF")  # In 4.14 and in 4.20.


def read_in_xen(debugger: Debugger, xen: XenMemory, cpu: int, address: int) -> int | None:
    """The word that the CPU read, or None if it took a page fault. Xen notices neither."""
    saved = {name: debugger.register(cpu, name) for name in ("rax", "rdi", "rsp", "rip", "cr2")}
    flags, load = debugger.register(cpu, "eflags"), _find_load(xen)
    debugger.set_register(cpu, "rdi", address)
    debugger.set_register(cpu, "rip", load)
    debugger.step(cpu)
    word, rip, cr2 = (debugger.register(cpu, name) for name in ("rax", "rip", "cr2"))
    for name, value in (saved | {"eflags": flags}).items():
        debugger.set_register(cpu, name, value)

    if rip == load + len(_LOAD):
        return word
    if xen.symbols.function(rip) in _FAULT_HANDLERS and cr2 == address:
        return None
    raise LabError(f"reading {address:#x} led to {xen.symbols.name(rip)}")


def _find_load(xen: XenMemory) -> int:
    """Borrow the instruction from Xen's own text."""
    start, end = (xen.symbols[name] for name in ("_stext", "_etext"))
    base = paging.translate(xen.ram, xen.idle_root, start) - (start - layout.IMAGE_START)
    first, last = ((base + at - layout.IMAGE_START) >> PAGE_SHIFT for at in (start, end))
    _, found = next(xen.ram.search(np.arange(first + 1, last), _LOAD))
    return found - base + layout.IMAGE_START
