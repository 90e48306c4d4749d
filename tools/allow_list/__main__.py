"""Fail if a function allocates global memory without a reason on the allow-list."""

import argparse
import sys
from pathlib import Path

from allow_list.allocators import ALLOCATORS_OF
from allow_list.check import problems


def main() -> int:
    parser = argparse.ArgumentParser(prog="allow_list", description=__doc__)
    parser.add_argument("xen", type=Path, help="the xen/ directory of a tree with the series")
    parser.add_argument("allow_list", type=Path, help="the list, in Markdown")
    parser.add_argument("--base", choices=ALLOCATORS_OF, default="4.14")
    parser.add_argument("--inherit", type=Path, help="the list that this one adds to")
    arguments = parser.parse_args()
    if not (arguments.xen / "arch/x86").is_dir():
        parser.error(f"{arguments.xen} is not Xen's hypervisor directory")
    for path in (arguments.allow_list, arguments.inherit):
        if path and not path.is_file():
            parser.error(f"{path} is not a file")

    found = list(problems(arguments.xen, arguments.allow_list, arguments.base, arguments.inherit))
    for problem in found:
        print(problem, file=sys.stderr)
    if found:
        print(
            "Guest memory, registers and copies of them belong in private memory (xen/sf.h).\n"
            "For anything else, list the function with the reason why its data is no secret.",
            file=sys.stderr,
        )
    return int(bool(found))


sys.exit(main())
