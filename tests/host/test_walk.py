"""The short two-stage walk against stock Xen's full walk, p2m lookups and emulator cache."""

import pytest

from lab.host_program import HOST_TESTS, OUR_XEN, Builder, base_file, excerpt

CASES = {
    "same-outcome": 60_000,
    "common-case-is-short": 5_000,
    "same-page": 20_000,
    "out-of-scope": 30,
    "concurrent-changes": 20_000,
    "concurrent-page": 500,
}

P2M_H = "include/asm-x86/p2m.h"
P2M = "arch/x86/mm/p2m.c"
NPT = "arch/x86/mm/p2m-pt.c"
EPT = "arch/x86/mm/p2m-ept.c"
EMULATE = "arch/x86/hvm/emulate.c"
PROCESSOR = "include/asm-x86/processor.h"

STOCK_EXCERPTS = {
    "stock-types.h": [
        (PROCESSOR, "#define PFEC_page_present", "PFEC_synth_mask"),
        (P2M_H, r"typedef enum \{\s+p2m_ram_rw", "#define p2m_allows_invalid_mfn"),
        ("include/xen/mem_access.h", "typedef enum", "p2m_access_t;"),
        ("include/asm-x86/hvm/vmx/vmx.h", "typedef union", "ept_entry_t;"),
        (EMULATE, "struct hvmemul_cache$"),
        ("include/asm-x86/hvm/support.h", "enum hvm_translation_result \\{"),
        ("include/asm-x86/hvm/support.h", "typedef struct pagefault_info"),
    ],
    "stock-inlines.h": [
        (PROCESSOR, "#define PKRU_READ", "PKRU_WRITE\\)\\) & 1;\n}"),
        ("include/asm-x86/hvm/hvm.h", "#define hvm_paging_enabled", "X86_CR4_PKE"),
        ("include/asm-x86/paging.h", "static inline bool gfn_valid"),
    ],
    "stock-functions.h": [
        (P2M_H, "static inline p2m_type_t p2m_flags_to_type", "p2m, gfn, gfn\\);\n}"),
        (NPT, "#define P2M_BASE_FLAGS"),
        (NPT, r"static mfn_t\s+p2m_pt_get_entry"),
        (EPT, "#define atomic_read_ept_entry"),
        (EPT, "#define GUEST_TABLE_MAP_FAILED", "GUEST_TABLE_POD_PAGE"),
        (EPT, "static void ept_p2m_type_to_flags"),
        (EPT, "static int ept_next_level"),
        (EPT, "static mfn_t ept_get_entry"),
        (P2M, "mfn_t __get_gfn_type_access"),
        (P2M, r"struct page_info \*p2m_get_page_from_gfn"),
        (P2M, r"void \*map_domain_gfn"),
        (EMULATE, "bool hvmemul_read_cache"),
        (EMULATE, "void hvmemul_write_cache"),
        ("arch/x86/hvm/hvm.c", "enum hvm_translation_result hvm_translate_get_page"),
    ],
}

# Each is a plausible mistake: (the property that must notice, right text, wrong text).
MUTANTS = {
    "accessed bit ignored": ("same-outcome", "_PAGE_PRESENT | _PAGE_ACCESSED,", "_PAGE_PRESENT,"),
    "dirty bit ignored": ("same-outcome", "!(entry & _PAGE_DIRTY)", "false"),
    "user bit ignored": ("same-outcome", "required |= _PAGE_USER;", ";"),
    "write bit ignored": ("same-outcome", "required |= _PAGE_RW;", ";"),
    "NX ignored": ("same-outcome", "put_pte_flags(_PAGE_NX_BIT)", "0"),
    "reserved bits ignored": ("same-outcome", "guest_rsvd_bits(v)", "0"),
    "global L4 entry": ("same-outcome", "(_PAGE_PSE | _PAGE_GLOBAL)", "_PAGE_PSE"),
    "misaligned superpage": ("same-outcome", "unlikely(gfn & level_mask(level))", "false"),
    "1GiB pages assumed": ("same-outcome", "!guest_can_use_l3_superpages(v->domain)", "false"),
    "SMEP ignored": ("same-outcome", "guest_smep_enabled(v)", "false"),
    "implicit access obeys AC": ("same-outcome", "(pfec & PFEC_implicit)", "false"),
    "write key ignored": ("same-outcome", "read_pkru_wd(pkru, pkey)", "false"),
    "fork ignored": ("same-outcome", "mem_sharing_is_fork(v->domain)", "false"),
    "target's type ignored": ("same-outcome", "case LOOKUP_OTHER:", "default: break;"),
    "device over RAM ignored": ("same-outcome", "hvm_mmio_internal(gfn_to_gaddr(gfn))", "false"),
    "reference leaked": ("same-outcome", "put_page(*page);", ""),
    "other GiB's table used": ("same-outcome", "gfn >> PAGE_ORDER_1G != r->l2_gib", "!r->l2"),
    "cache not read": ("same-outcome", "return cache->ents[i].data;", "return entry;"),
    "cache overflows": ("same-outcome", "unlikely(i >= cache->max_ents)", "false"),
    "lock taken twice": ("same-outcome", "unlikely(p2m_locked_by_me(p2m))", "false"),
    "PAT bit as address": ("common-case-is-short", "gfn &= ~1UL;", ""),
    "EPT recalculation ignored": ("same-page", "EPT_TYPE | EPT_RECALC", "EPT_TYPE"),
    "NPT recalculation ignored": ("same-page", "NPT_TYPE | NPT_UP_TO_DATE", "NPT_TYPE"),
    "p2m type ignored": ("same-page", "(0x7fUL << 52)", "0"),
    "frame number wraps": ("same-page", "gfn > r->p2m->max_mapped_pfn", "false"),
    "lock dropped early": (
        "concurrent-changes",
        "entry = read_guest_entry(",
        "p2m_read_unlock(r->p2m); p2m_read_lock(r->p2m); entry = read_guest_entry(",
    ),
    "entry read after unmap": (
        "concurrent-changes",
        "unmap_domain_page(table);",
        "unmap_domain_page(table); entry = table[index];",
    ),
}


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    headers = {
        name: "".join(excerpt(*part) for part in parts) for name, parts in STOCK_EXCERPTS.items()
    }
    for name in ["page.h", "x86_64/page.h", "guest_pt.h", "x86-defns.h"]:
        headers[f"asm/{name}"] = base_file(f"include/asm-x86/{name}")
    for name in ["const.h", "pdx.h"]:
        headers[f"xen/{name}"] = base_file(f"include/xen/{name}")
    headers["compat.h"] = OUR_XEN / "arch/x86/sf/compat.h"
    headers["public/xen-compat.h"] = excerpt(
        "include/public/xen-compat.h", "#define __XEN_LATEST_INTERFACE_VERSION__", "0x"
    )
    headers["asm/sf-walk.h"] = OUR_XEN / "include/asm-x86/sf-walk.h"
    return Builder(
        tmp_path_factory.mktemp("walk"),
        subject=OUR_XEN / "arch/x86/sf/walk.c",
        mock=HOST_TESTS / "walk/mock.h",
        harness=[
            *sorted(HOST_TESTS.glob("walk/*.c")),
            base_file("arch/x86/mm/guest_walk.c"),
            base_file("arch/x86/mm/hap/guest_walk.c"),
        ],
        headers=headers,
    )


@pytest.fixture(scope="module")
def program(builder):
    return builder.link()


@pytest.mark.parametrize("name", CASES)
def test_property(program, name):
    reached = program.check(name, CASES[name])
    expected = {
        "same-outcome": [
            "answered with NPT",
            "answered with EPT",
            "left a fault",
            "left a success",
        ],
        "same-page": ["answered", "declined"],
        "concurrent-changes": ["answered", "declined", "relocated"],
    }
    for event in expected.get(name, []):
        assert reached[event] > CASES[name] // 50, f"too few cases reach {event!r}"


def test_debug_cross_check_has_no_false_alarm(builder):
    builder.link(flags=["-DCONFIG_DEBUG=1"]).check("same-outcome", 10_000)


@pytest.mark.parametrize("mistake", MUTANTS)
def test_mutant_is_caught(builder, mistake):
    name, *mutation = MUTANTS[mistake]
    assert "FAILED with seed" in builder.link(mutation).run(name, CASES[name]).stderr


@pytest.mark.full
@pytest.mark.parametrize("name", CASES)
def test_property_at_length(program, name):
    program.check(name, 20 * CASES[name])
