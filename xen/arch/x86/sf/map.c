/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of xen/domain_page.h that don't go through the map cache. */

#include <xen/domain_page.h>
#include <xen/vmap.h>
#include <asm/fixmap.h>
#include <asm/hardirq.h>

#include "private.h"

/*
 * Until the first vCPU exists, one CPU runs with interrupts off.  The PTEs are
 * written directly, as map_pages_to_xen() may itself need a mapping.
 */
static l1_pgentry_t *boot_pte(const void *va)
{
    BUILD_BUG_ON(FIX_BOOT_MAP_END >= L1_PAGETABLE_ENTRIES - 1);

    return &l1_fixmap[l1_table_offset((unsigned long)va)];
}

void *sf_boot_map(mfn_t mfn)
{
    unsigned int slot;

    for ( slot = FIX_BOOT_MAP_BEGIN; slot <= FIX_BOOT_MAP_END; slot++ )
    {
        void *va = fix_to_virt(slot);

        if ( l1e_get_intpte(*boot_pte(va)) )
            continue;

        l1e_write(boot_pte(va), l1e_from_mfn(mfn, __PAGE_HYPERVISOR));
        barrier();

        return va;
    }

    BUG();
}

static bool is_boot_mapping(const void *ptr)
{
    return ptr >= fix_to_virt(FIX_BOOT_MAP_END) &&
           ptr < fix_to_virt(FIX_BOOT_MAP_BEGIN) + PAGE_SIZE;
}

void sf_boot_unmap(const void *ptr)
{
    if ( !is_boot_mapping(ptr) )
        return;

    barrier();
    l1e_write(boot_pte(ptr), l1e_empty());
    sf_flush_page(ptr);
}

/* For Xen's own pages.  A guest's take sf_domain_map(). */
void *map_domain_page_global(mfn_t mfn)
{
    return vmap(&mfn, 1);
}

void unmap_domain_page_global(const void *ptr)
{
    if ( sf_is_private(ptr) )
        sf_free(ptr);
    else
        vunmap(ptr);
}

mfn_t domain_page_map_to_mfn(const void *ptr)
{
    unsigned long va = (unsigned long)ptr;

    if ( va >= VMAP_VIRT_START && va < VMAP_VIRT_END )
        return xen_va_to_mfn(ptr);

    return _mfn(virt_to_mfn(ptr));
}
