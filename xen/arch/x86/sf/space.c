/* SPDX-License-Identifier: GPL-2.0-only */
/* Building and tearing down the private parts of an address space. */

#include <xen/grant_table.h>
#include <public/event_channel.h>

#include "private.h"

/*
 * What a domain may keep mapped, besides its grant table: shared info, ioreq
 * and vm_event rings and the like, and the event array.
 */
#define DOMAIN_PAGES (64 + EVTCHN_FIFO_NR_CHANNELS * 4 / PAGE_SIZE)

/* Roots, vCPU info, event control, Viridian and nested HVM pages. */
#define DOMAIN_PAGES_PER_VCPU (12 + GUEST_AREA_PAGES)

bool __read_mostly sf_ready;

int sf_domain_create(struct domain *d)
{
    unsigned int grant_pages = min(opt_max_grant_frames, 1U << 20);

    d->arch.sf.p2m_global = opt_sf_global_p2m && hap_enabled(d);

    if ( is_idle_domain(d) )
        return 0;

    /* Status frames add an eighth. */
    grant_pages += DIV_ROUND_UP(grant_pages, 8);

    return sf_space_create(&d->arch.sf.space, d, NULL,
                           DOMAIN_PAGES + grant_pages +
                           d->max_vcpus * DOMAIN_PAGES_PER_VCPU);
}

void sf_domain_destroy(struct domain *d)
{
    sf_space_destroy(&d->arch.sf.space);
}

static l2_pgentry_t *get_l2(struct vcpu *v, unsigned long va)
{
    l3_pgentry_t *l3e = &v->arch.sf.l3[l3_table_offset(va)];

    if ( !l3e_get_intpte(*l3e) )
    {
        l2_pgentry_t *l2t = sf_alloc_table(v->domain);

        if ( !l2t )
            return NULL;

        *l3e = l3e_from_paddr(__pa(l2t), __PAGE_HYPERVISOR_RW);
    }

    return l3e_to_l2e(*l3e);
}

static int link_space(struct vcpu *v, const struct sf_space *space)
{
    unsigned int i;

    for ( i = space->first_area; i < space->first_area + space->nr_areas; i++ )
    {
        l2_pgentry_t *l2t = get_l2(v, SF_AREA_START(i));

        if ( !l2t )
            return -ENOMEM;

        l2t[l2_table_offset(SF_AREA_START(i))] =
            l2e_from_paddr(__pa(sf_area(i)->l1), __PAGE_HYPERVISOR_RW);
    }

    return 0;
}

static l1_pgentry_t *fixed_pte(const struct vcpu *v, unsigned long va)
{
    return &v->arch.sf.fixed[l1_table_offset(va)];
}

/*
 * Private mappings are global in the TLB's sense, to outlive the CR3 writes
 * of a PV system call.  switch_cr3_cr4() flushes those, too.
 */
static int alloc_fixed(struct vcpu *v, unsigned long va, size_t size)
{
    l1_pgentry_t *pte;

    for ( pte = fixed_pte(v, va); size; pte++, size -= PAGE_SIZE )
    {
        struct page_info *pg;

        if ( l1e_get_intpte(*pte) )
            continue;

        pg = sf_alloc_frame(v->domain, 0, false);
        if ( !pg )
            return -ENOMEM;

        l1e_write(pte, l1e_from_page(pg, PAGE_HYPERVISOR_RW | PTE_OWNED));
    }

    return 0;
}

int sf_vcpu_alloc_xlat(struct vcpu *v)
{
    return alloc_fixed(v, SF_XLAT_START, 2 * PAGE_SIZE);
}

/* The gaps between the stacks are their guard pages. */
static int alloc_stacks(struct vcpu *v)
{
    unsigned int ist;
    int rc = alloc_fixed(v, SF_STACK_START + PRIMARY_STACK_SLOT * PAGE_SIZE,
                         PRIMARY_STACK_SIZE);

    for ( ist = 1; !rc && ist <= IST_MAX; ist++ )
        rc = alloc_fixed(v, SF_STACK_START + IST_STACK_SLOT(ist) * PAGE_SIZE,
                         PAGE_SIZE);

    return rc;
}

static int alloc_local(struct vcpu *v)
{
    struct sf_local *local;

    BUILD_BUG_ON(sizeof(*local) > PAGE_SIZE);

    if ( alloc_fixed(v, SF_LOCAL_START, PAGE_SIZE) ||
         alloc_fixed(v, SF_SELF_MAP_START, PAGE_SIZE) )
        return -ENOMEM;

    v->arch.sf.l2[l2_table_offset(SF_MAPCACHE_START)] =
        l2e_from_mfn(l1e_get_mfn(*fixed_pte(v, SF_SELF_MAP_START)),
                     __PAGE_HYPERVISOR_RW);

    local = map_domain_page(l1e_get_mfn(*fixed_pte(v, SF_LOCAL_START)));
    local->vcpu = v;
    sf_mapcache_init(&local->mapcache, v);
    unmap_domain_page(local);

    return 0;
}

static int build_tables(struct vcpu *v)
{
    struct sf_vcpu *sf = &v->arch.sf;
    struct domain *d = v->domain;

    if ( !(sf->l3 = sf_alloc_table(d)) ||
         !(sf->l2 = get_l2(v, SF_VIRT_START)) ||
         !(sf->fixed = sf_alloc_table(d)) )
        return -ENOMEM;

    sf->l2[l2_table_offset(SF_VIRT_START)] =
        l2e_from_paddr(__pa(sf->fixed), __PAGE_HYPERVISOR_RW);

    /* The GDT and LDT are all that remains in the per-domain area. */
    if ( is_pv_domain(d) && !is_idle_domain(d) )
    {
        const l3_pgentry_t *l3t = __map_domain_page(d->arch.perdomain_l3_pg);

        sf->l3[l3_table_offset(GDT_LDT_VIRT_START)] =
            l3t[l3_table_offset(GDT_LDT_VIRT_START)];
        unmap_domain_page(l3t);
    }

    return sf_space_create(&sf->space, d, v, L1_PAGETABLE_ENTRIES) ?:
           link_space(v, &sf->space) ?:
           link_space(v, &d->arch.sf.space);
}

/* On failure, the caller still has to call sf_vcpu_destroy(). */
int sf_vcpu_create(struct vcpu *v)
{
    int rc = build_tables(v) ?: alloc_stacks(v) ?: alloc_local(v) ?:
             sf_root_create(v);

    if ( rc || !is_idle_vcpu(v) )
        return rc;

    v->arch.sf.windows = sf_window_alloc(v->domain);
    if ( !v->arch.sf.windows )
        return -ENOMEM;

    /* The first vCPU of all: the boot CPU moves in, all but its stack. */
    if ( !sf_ready )
    {
        sf_window_init();
        sf_event_init();
        sf_window_adopt(v->arch.sf.windows);
        write_cr3(v->arch.cr3);
        sf_ready = true;
    }

    return 0;
}

void sf_vcpu_destroy(struct vcpu *v)
{
    struct sf_vcpu *sf = &v->arch.sf;
    unsigned int i;

    BUG_ON(vcpu_cpu_dirty(v));

    sf_root_destroy(v);
    sf_space_destroy(&sf->space);

    for ( i = 0; sf->fixed && i < L1_PAGETABLE_ENTRIES; i++ )
        if ( l1e_get_intpte(sf->fixed[i]) )
            sf_free_frame(sf->fixed[i]);
    free_xenheap_page(sf->fixed);

    for ( i = PERDOMAIN_SLOTS; sf->l3 && i < L3_PAGETABLE_ENTRIES; i++ )
        if ( l3e_get_intpte(sf->l3[i]) )
            free_xenheap_page(l3e_to_l2e(sf->l3[i]));
    free_xenheap_page(sf->l3);

    sf_window_free(sf->windows);
}

/*
 * The frames of the running vCPU's stacks and map cache, for @n from 0 until
 * INVALID_MFN.
 */
mfn_t sf_running_frame(unsigned int n)
{
    const l1_pgentry_t *l1t = sf_loaded_vcpu()->arch.sf.fixed;
    unsigned int i;

    for ( i = 0; i < L1_PAGETABLE_ENTRIES; i++ )
        if ( (l1e_get_flags(l1t[i]) & PTE_OWNED) && !n-- )
            return l1e_get_mfn(l1t[i]);

    return INVALID_MFN;
}

/* A decoded instruction quotes the guest's operands. */
void *sf_decode_state(size_t size)
{
    BUG_ON(size > sizeof(sf_local()->decode_state));

    return sf_local()->decode_state;
}
