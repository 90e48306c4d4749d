"""Reads consoles, which are untrusted text."""

import re

_TROUBLE = re.compile(
    r"\(XEN\) .*(Assertion .* failed|Xen BUG at|Xen WARN at|Panic on CPU|FATAL TRAP"
    r"|Early fatal page fault|Secret-free violation|Hardware Dom\d+ (crashed|halted))"
)
_CONTROL = re.compile(r"\x1b\[[0-9;?=]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """The text without what a terminal would take for commands."""
    return _CONTROL.sub("", text)


def find_trouble(console: str) -> str | None:
    """An excerpt from the first assertion, warning, panic or violation, if there is one."""
    if not (match := _TROUBLE.search(console)):
        return None
    return "\n".join(console[match.start() :].splitlines()[:60])


def tail(console: str) -> str:
    return "\n".join(console.splitlines()[-30:])
