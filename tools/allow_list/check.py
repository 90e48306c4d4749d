"""Compares the allow-list with a Xen tree."""

import re
from collections.abc import Iterator
from pathlib import Path

from allow_list.allocators import ALLOCATORS, ALLOCATORS_OF, Site, find_sites
from allow_list.source import read_tree

_ROW = re.compile(r"\| `([^`]+)` \| (`\w+`(?:, `\w+`)*) \|([^|]*)\|\s*")


def problems(
    xen: Path, allow_list: Path, base: str = "4.14", inherited: Path | None = None
) -> Iterator[str]:
    """An entry is a table row: a file, functions in it, and why their data is no secret.

    `inherited` is another base's list, whose entries count where this one has the function.
    """
    definitions = list(read_tree(xen))
    sites = find_sites(definitions)

    defined = {definition.name for definition in definitions}
    for name in sorted((ALLOCATORS | ALLOCATORS_OF[base]) - defined):
        yield f"{xen} has no allocator {name}(); if it was renamed, update allocators.py"

    listed: set[Site] = set()
    for line in inherited.read_text().splitlines() if inherited else ():
        if row := _ROW.fullmatch(line):
            listed |= {Site(row[1], function) for function in re.findall(r"\w+", row[2])}

    for number, line in enumerate(allow_list.read_text().splitlines(), 1):
        where = f"{allow_list}:{number}"
        if not line.startswith("| `"):
            continue
        if not (row := _ROW.fullmatch(line)):
            yield f"{where}: expected | `file` | `function`, `function` | reason |"
            continue
        if not row[3].strip():
            yield f"{where}: the reason is missing"
        for function in re.findall(r"\w+", row[2]):
            site = Site(row[1], function)
            if site in listed:
                yield f"{where}: {function}() is listed twice"
            elif site not in sites:
                yield f"{where}: stale: {site.file} has no {function}() that allocates"
            listed.add(site)

    for site in sorted(sites.keys() - listed):
        yield (
            f"{site.file}: {site.function} gets global memory from {', '.join(sorted(sites[site]))}"
            f" but is not in {allow_list}"
        )
