"""Finds the names that each function and macro of Xen's source uses.

Reading the source rather than a binary covers every configuration at once,
and no inlining can hide a caller.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# What is never part of an x86 hypervisor: other architectures' code, and build tools.
_ELSEWHERE = re.compile(
    r"arch/(?!x86/)|include/asm-(?!x86/)|drivers/passthrough/arm/|drivers/char/(.*-uart|pl011)\.c"
    r"|common/(libfdt|device-tree)/|.*/device_tree\.c|tools/|scripts/|.*/(mkreloc|mkelf32)\.c"
)
_NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.M)
_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)(.*)", re.S)
_TOKEN = re.compile(r"^}|[{};]", re.M)
_NAME = re.compile(r"[A-Za-z_]\w*")
_PARENTHESES = re.compile(r"\([^()]*\)")
_ATTRIBUTE = re.compile(
    r"\b(__attribute__|__section|__aligned|__acquires|__releases|__nonnull)\s*@"
)

OUTSIDE_FUNCTIONS = "(file scope)"


@dataclass(frozen=True)
class Definition:
    file: str
    name: str
    uses: set[str]
    is_macro: bool = False


def read_tree(xen: Path) -> Iterator[Definition]:
    for path in sorted(xen.rglob("*.[ch]")):
        file = path.relative_to(xen).as_posix()
        if not _ELSEWHERE.match(file) and not path.is_symlink():
            yield from read_file(file, path.read_text(errors="replace"))


def read_file(file: str, text: str) -> Iterator[Definition]:
    text = _NOT_CODE.sub(" ", text)
    for directive in _DIRECTIVE.finditer(text):
        if macro := _DEFINE.match(directive[0]):
            uses = set(_NAME.findall(macro[2]))
            yield Definition(file, macro[1], uses, is_macro=True)
    text = _DIRECTIVE.sub(" ", text)

    for head, start, end in _top_level(text):
        if "=" in head:
            name, body = OUTSIDE_FUNCTIONS, head.partition("=")[2] + text[start:end]
        else:
            name, body = _function_name(head), text[start:end]
        yield Definition(file, name, set(_NAME.findall(body)))


def _top_level(text: str) -> Iterator[tuple[str, int, int]]:
    """Each statement or block outside of any other: what leads up to it, its start and end."""
    depth = head_start = start = 0
    for token in _TOKEN.finditer(text):
        at = token.start()
        if token[0] == "{":
            start = start if depth else at
            depth += 1
            continue
        if token[0] == "}" and depth:
            # The branches of an #if may each open a brace, so trust the first column.
            depth = 0 if text[at - 1] == "\n" else depth - 1
        elif not depth:
            start = at
        if not depth:
            yield text[head_start:start], start, at
            head_start = token.end()
    # Lose nothing after a brace that never closes.
    yield text[head_start:start] if depth else "", start if depth else head_start, len(text)


def _function_name(head: str) -> str:
    """The word before the last parameter list."""
    count = 1
    while count:
        head, count = _PARENTHESES.subn("@", head)
    names: list[str] = re.findall(r"(\w+)\s*@", _ATTRIBUTE.sub("", head))
    return names[-1] if names else OUTSIDE_FUNCTIONS
