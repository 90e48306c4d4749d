"""Which functions of a Xen tree obtain globally mapped memory."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from allow_list.source import Definition

# These pass global memory on, for whatever the caller has in mind. So it is the caller who
# needs a reason. A macro which uses one of them counts as one too.
ALLOCATORS = {
    *("alloc_boot_pages", "alloc_xenheap_pages", "alloc_xen_pagetable"),
    *("_xmalloc", "_xzalloc", "_xrealloc", "_xmalloc_array", "_xzalloc_array", "xmem_pool_alloc"),
    *("__vmap", "vmap", "vmalloc_type", "vmalloc", "vzalloc", "vmalloc_xen", "ioremap"),
    *("map_domain_page_global", "__map_domain_page_global"),
    *("map_pages_to_xen", "__set_fixmap", "__set_fixmap_x"),
    *("sf_global_map", "sf_global_clear_and_map", "sf_global_promote_p2m", "sf_alloc_table"),
    *("acpi_os_alloc_memory", "acpi_os_zalloc_memory", "__alloc_amd_iommu_tables"),
    *("alloc_from_crash_heap", "safe_copy_string_from_guest"),
}

# Each of these is in one base only.
ALLOCATORS_OF = {
    "4.14": {"alloc_xen_pagetable_new"},
    "4.20": {
        *("alloc_mapped_pagetable", "vmap_contig", "ioremap_wc", "hypfs_alloc_dyndata"),
        "_xrealloc_array",
        *("_xvmalloc", "_xvzalloc", "_xvrealloc", "_xvmalloc_array", "_xvzalloc_array"),
    },
}
_KNOWN = ALLOCATORS.union(*ALLOCATORS_OF.values())

# Without CONFIG_SECRET_FREE, its macros turn the private allocators into global ones.
_FALLBACKS = "include/xen/sf.h"


class Site(NamedTuple):
    file: str
    function: str


def find_allocators(definitions: Iterable[Definition]) -> set[str]:
    macros = [macro for macro in definitions if macro.is_macro and macro.file != _FALLBACKS]
    names = set(_KNOWN)
    while more := {macro.name for macro in macros if macro.uses & names} - names:
        names |= more
    return names


def find_sites(definitions: Sequence[Definition]) -> dict[Site, set[str]]:
    """Each function that uses an allocator without being one, and those it uses."""
    allocators = find_allocators(definitions)
    sites: dict[Site, set[str]] = {}
    for code in definitions:
        if not code.is_macro and code.name not in _KNOWN and (used := code.uses & allocators):
            sites.setdefault(Site(code.file, code.name), set()).update(used)
    return sites
