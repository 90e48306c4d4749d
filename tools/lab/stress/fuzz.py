"""Drives tests/guests/fuzz, the guests that make random hypercalls."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lab import tiny
from lab.errors import LabError
from lab.guest import Guest, GuestType
from lab.machine import Machine
from lab.stress.keeper import Keeper

# Under emulation, so that peers end at about the same time.
_SPEED = {"pv": 6, "pvh": 1}


@dataclass
class Tally:
    """By the name of the call."""

    made: Counter[str] = field(default_factory=Counter)
    worked: Counter[str] = field(default_factory=Counter)

    def collect(self, guest: Guest) -> None:
        """Wait for a guest to make all of its calls, and add them."""
        outcome, text = guest.wait_for_console(r"RESULT: (\w+) ?(.*)\n").groups()
        if outcome != "PASS":
            raise LabError(f"{guest.name} ({guest.config.cmdline}): {outcome} {text}")
        for name, made, worked in re.findall(r"call (\w+) (\d+) (\d+)\n", guest.console()):
            self.made[name] += int(made)
            self.worked[name] += int(worked)

    def __str__(self) -> str:
        rows = [(name, made, self.worked[name]) for name, made in sorted(self.made.items())]
        rows.append(("all", self.made.total(), self.worked.total()))
        return "\n".join(f"{name:40}{made:10,} {ok / made:5.0%} worked" for name, made, ok in rows)


def start(
    machine: Machine,
    types: Sequence[GuestType],
    seed: int,
    calls: int,
    victim: Keeper,
    extra: Mapping[str, object] | None = None,
) -> list[Guest]:
    """Start peers, which share the calls. Nothing else may create a domain meanwhile."""
    # Domain IDs are given out in order.
    probe = tiny.start(machine, "spin", paused=True)
    probe.destroy()
    shared = (
        f"first={probe.domid + 1} peers={len(types)}"
        f" victim={victim.guest.domid} victim_frame={victim.frame}"
    )
    if extra and extra.get("hap") == 0:
        shared += " shadow=1"
    share = math.ceil(calls / sum(_SPEED[type] for type in types))
    guests = [
        tiny.start(
            machine,
            "fuzz",
            type=type,
            name=f"fuzz-{type}-{index}",
            args=f"seed={seed * len(types) + index} calls={share * _SPEED[type]} {shared}",
            vcpus=3,
            extra=extra,
            paused=True,
        )
        for index, type in enumerate(types)
    ]
    machine.run(" && ".join(f"xl unpause {guest.domid}" for guest in guests))
    return guests
