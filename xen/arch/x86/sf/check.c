/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Xen's check of its own page tables.
 *
 * Every RAM frame that is mapped globally must belong to a class that holds no
 * secrets, and every private mapping to the vCPU or domain that can see it.
 *
 * A tasklet keeps guests off its CPU, so the work is done in slices.
 */

#include <xen/delay.h>
#include <xen/keyhandler.h>
#include <xen/tasklet.h>
#include <xen/timer.h>
#include <asm/e820.h>
#include <asm/setup.h>
#include <asm/sf-status.h>

#include "private.h"

#define MAX_REPORTS 16
#define SLICE       MILLISECS(5)

enum global_class {
    CLASS_IMAGE,
    CLASS_FRAME_TABLE,
    CLASS_M2P,
    CLASS_HEAP,
    CLASS_BOOT,
    CLASS_P2M,
    CLASS_VMAP,
    CLASS_FIRMWARE,
    CLASS_TRACE,
    NR_CLASSES,
    CLASS_ALIAS,                /* Counted at another address. */
    CLASS_SECRET,
};

static const char *const class_names[NR_CLASSES] = {
    [CLASS_IMAGE]       = "image",
    [CLASS_FRAME_TABLE] = "frame-table",
    [CLASS_M2P]         = "m2p",
    [CLASS_HEAP]        = "heap",
    [CLASS_BOOT]        = "boot",
    [CLASS_P2M]         = "p2m",
    [CLASS_VMAP]        = "vmap",
    [CLASS_FIRMWARE]    = "firmware",
    [CLASS_TRACE]       = "trace",
};

struct check {
    unsigned long pages[NR_CLASSES];
    unsigned long last_stub;
    unsigned int failures;
    bool verbose;

    /* Where the next slice starts. */
    unsigned long next_va;
    bool global_done;
    unsigned int next_domid, next_vcpu;
    s_time_t deadline;
};

static void fail(struct check *c, const char *what, unsigned long va,
                 unsigned long mfn)
{
    if ( c->failures++ < MAX_REPORTS )
        printk("sf: %s: MFN %#lx at %p\n", what, mfn, _p(va));
}

static bool within(unsigned long va, unsigned long start, unsigned long end)
{
    return va >= start && va < end;
}

static bool is_ram(unsigned long mfn)
{
    return mfn_valid(_mfn(mfn)) &&
           (page_is_ram_type(mfn, RAM_TYPE_CONVENTIONAL) ||
            sf_ram_was_added(_mfn(mfn), 1));
}

static enum global_class classify(struct check *c, unsigned long va,
                                  unsigned long mfn, intpte_t pte)
{
    const struct page_info *pg = mfn_to_page(_mfn(mfn));
    unsigned long count = ACCESS_ONCE(pg->count_info);
    /* xmalloc() has another use for the owner field. */
    const struct domain *owner = (count & PGC_count_mask) ? page_get_owner(pg)
                                                          : NULL;

    if ( (count & PGC_private) || (count & PGC_state) == PGC_state_free ||
         (owner && owner != dom_xen && owner != dom_io) )
        return CLASS_SECRET;

    if ( va >= DIRECTMAP_VIRT_START )
    {
        if ( owner == dom_io )
            return CLASS_FIRMWARE;
        if ( !(count & PGC_global) )
            return CLASS_SECRET;
        if ( owner == dom_xen )
            return CLASS_TRACE;
        if ( count & PGC_xen_heap )
            return CLASS_HEAP;
        if ( pte & PTE_GLOBAL_P2M )
            return CLASS_P2M;

        return is_xen_fixed_mfn(_mfn(mfn)) ? CLASS_IMAGE : CLASS_BOOT;
    }

    if ( (count & PGC_global) || owner == dom_io ||
         within(va, RO_MPT_VIRT_START, RO_MPT_VIRT_END) )
        return CLASS_ALIAS;

    if ( within(va, FRAMETABLE_VIRT_START, FRAMETABLE_VIRT_END) )
        return CLASS_FRAME_TABLE;

    if ( within(va, RDWR_MPT_VIRT_START, RDWR_MPT_VIRT_END) ||
         within(va, RDWR_COMPAT_MPT_VIRT_START, RDWR_COMPAT_MPT_VIRT_END) )
        return CLASS_M2P;

    if ( within(va, VMAP_VIRT_START, VMAP_VIRT_END) )
        return CLASS_VMAP;

    /* Live patches, and the stubs, which neighbouring CPUs share. */
    if ( within(va, xen_virt_end, XEN_VIRT_END) )
        return xchg(&c->last_stub, mfn) == mfn ? CLASS_ALIAS : CLASS_IMAGE;

    return CLASS_SECRET;
}

/* If the slice is over, note that the next one starts at @va. */
static bool stop_before(struct check *c, unsigned long va)
{
    if ( NOW() <= c->deadline )
        return false;

    c->next_va = max(c->next_va, va);

    return true;
}

/*
 * Returns whether it got to the end.  A large host maps its frame table with
 * 1GiB pages, each of which takes many slices.
 */
static bool check_global_leaf(struct check *c, unsigned long va,
                              const intpte_t *entry, intpte_t pte,
                              unsigned long nr)
{
    unsigned long mfn = PFN_DOWN(pte & PADDR_MASK) & ~(nr - 1);

    for ( ; nr--; mfn++, va += PAGE_SIZE )
    {
        enum global_class class;

        if ( va < c->next_va )
            continue;

        if ( stop_before(c, va) )
            return false;

        if ( !is_ram(mfn) )
            continue;

        class = classify(c, va, mfn, pte);

        /* The page may be just coming or going, so look once more. */
        if ( class == CLASS_SECRET )
        {
            mdelay(c->failures < MAX_REPORTS);
            if ( read_atomic(entry) != pte )
                break;
            class = classify(c, va, mfn, pte);
        }

        if ( class == CLASS_SECRET )
            fail(c, "not on the allow-list", va, mfn);
        else if ( class != CLASS_ALIAS )
            c->pages[class]++;
    }

    return true;
}

/* Returns whether it got to the end of @table. */
static bool check_global(struct check *c, const intpte_t *table,
                         unsigned long base, unsigned int shift)
{
    unsigned long i;
    bool done = true;

    for ( i = 0; done && i < L1_PAGETABLE_ENTRIES; i++ )
    {
        unsigned long va = canonicalise_addr(base + (i << shift));
        intpte_t pte = read_atomic(&table[i]);

        if ( !(pte & _PAGE_PRESENT) || va == LINEAR_PT_VIRT_START ||
             va + (1UL << shift) - 1 < c->next_va )
            continue;

        if ( stop_before(c, va) )
            return false;

        if ( shift == PAGE_SHIFT || (pte & _PAGE_PSE) )
            done = check_global_leaf(c, va, &table[i], pte,
                                     1UL << (shift - PAGE_SHIFT));
        else
        {
            const intpte_t *next =
                map_domain_page(maddr_to_mfn(pte & PADDR_MASK));

            done = check_global(c, next, va, shift - PAGETABLE_ORDER);
            unmap_domain_page(next);
        }
    }

    return done;
}

/* Returns how many pages @l1t maps, which are to be @d's or private ones. */
static unsigned int check_l1(struct check *c, const struct domain *d,
                             const l1_pgentry_t *l1t, unsigned long va)
{
    unsigned int i, nr = 0;

    for ( i = 0; i < L1_PAGETABLE_ENTRIES; i++, va += PAGE_SIZE )
    {
        l1_pgentry_t pte = l1e_read_atomic(&l1t[i]);
        const struct page_info *pg = l1e_get_page(pte);
        const struct domain *owner;
        bool ok;

        if ( !(l1e_get_flags(pte) & _PAGE_PRESENT) ||
             !is_ram(l1e_get_pfn(pte)) || (pg->count_info & PGC_global) )
            continue;

        owner = page_get_owner(pg);
        if ( l1e_get_flags(pte) & PTE_OWNED )
            ok = (pg->count_info & (PGC_private | PGC_xen_heap)) &&
                 (!owner || owner == d);
        else
            ok = owner == d || (owner && owner == dom_cow);

        nr++;
        if ( !ok && l1e_get_intpte(l1e_read_atomic(&l1t[i])) ==
                    l1e_get_intpte(pte) )
            fail(c, "mapped privately by a stranger", va, l1e_get_pfn(pte));
    }

    return nr;
}

static unsigned int check_space(struct check *c, const struct sf_space *space)
{
    unsigned int i, nr = 0;

    for ( i = space->first_area; i < space->first_area + space->nr_areas; i++ )
        nr += check_l1(c, space->domain, sf_area(i)->l1, SF_AREA_START(i));

    return nr;
}

static void check_area_link(struct check *c, const struct vcpu *v,
                            unsigned int index, l2_pgentry_t l2e)
{
    const struct sf_area *area = sf_area(index);

    if ( area && area->l1 && l2e_get_paddr(l2e) == __pa(area->l1) &&
         (area->space == &v->arch.sf.space ||
          area->space == &v->domain->arch.sf.space) )
        return;

    fail(c, "somebody else's area", SF_AREA_START(index), l2e_get_pfn(l2e));
}

/* @v must be paused, so that it has no window and no mapping in use. */
static void check_reach(struct check *c, const struct vcpu *v)
{
    const struct sf_vcpu *sf = &v->arch.sf;
    unsigned int i, j;

    for ( i = PERDOMAIN_SLOTS; i < L3_PAGETABLE_ENTRIES; i++ )
        for ( j = 0; l3e_get_intpte(sf->l3[i]) && j < L2_PAGETABLE_ENTRIES; j++ )
        {
            unsigned int index = (i - PERDOMAIN_SLOTS) * L2_PAGETABLE_ENTRIES + j;
            l2_pgentry_t l2e = l3e_to_l2e(sf->l3[i])[j];

            if ( l2e_get_intpte(l2e) && index >= SF_FIRST_OWNED_AREA )
                check_area_link(c, v, index, l2e);
        }

    /* An outdated cache is purged before the vCPU can see it. */
    if ( !sf_mapcache_is_outdated(v) &&
         !(v->affinity_broken & VCPU_AFFINITY_WAIT) )
    {
        const l1_pgentry_t *slots =
            map_l1t_from_l2e(sf->l2[l2_table_offset(SF_MAPCACHE_START)]);
        unsigned int failures = c->failures;

        check_l1(c, v->domain, slots, SF_MAPCACHE_START);
        unmap_domain_page(slots);

        if ( sf_mapcache_is_outdated(v) )
            c->failures = failures;
    }
}

/* Returns whether it got past the last vCPU. */
static bool check_domain(struct check *c, struct domain *d)
{
    unsigned int nr;
    struct vcpu *v;

    if ( d->domain_id < c->next_domid )
        return true;

    if ( d->domain_id > c->next_domid )
    {
        c->next_domid = d->domain_id;
        c->next_vcpu = 0;
    }

    for_each_vcpu ( d, v )
    {
        if ( v->vcpu_id < c->next_vcpu )
            continue;

        c->next_vcpu = v->vcpu_id;
        if ( NOW() > c->deadline )
            return false;

        nr = check_space(c, &v->arch.sf.space) +
             check_l1(c, d, v->arch.sf.fixed, SF_VIRT_START);
        if ( c->verbose )
            printk("sf: %pv private %u pages\n", v, nr);

        if ( !is_idle_vcpu(v) )
        {
            vcpu_pause(v);
            check_reach(c, v);
            vcpu_unpause(v);
        }
    }

    nr = check_space(c, &d->arch.sf.space);
    if ( c->verbose )
        printk("sf: %pd private %u pages\n", d, nr);

    c->next_domid = d->domain_id + 1;
    c->next_vcpu = 0;

    return true;
}

/* Returns whether it got past the last domain. */
static bool check_domains(struct check *c)
{
    struct domain *d;

    rcu_read_lock(&domlist_read_lock);

    for_each_domain ( d )
        if ( !check_domain(c, d) )
            break;

    rcu_read_unlock(&domlist_read_lock);

    return !d && check_domain(c, idle_vcpu[0]->domain);
}

static DEFINE_SPINLOCK(result_lock);
static struct sf_check_result result;
static bool running, again, again_verbose;
static struct check check;
static struct timer slice_timer;

static void print_result(const struct sf_check_result *r)
{
    unsigned long total = 0;
    unsigned int i;

    for ( i = 0; i < NR_CLASSES; i++ )
    {
        printk("sf: global %s %lu pages\n", class_names[i], r->global[i].pages);
        total += r->global[i].pages;
    }
    printk("sf: global total %lu of %lu pages\n", total, total_pages);

    if ( r->tracing )
        printk("sf: not secret-free: tracing records guests' registers\n");
    if ( r->violations )
        printk("sf: not secret-free: %u windows were opened without right\n",
               r->violations);

    printk("sf: check %s\n", r->passed ? "passed" : "FAILED");
}

static void finish(const struct check *c)
{
    struct sf_check_result r = {
        .runs = result.runs + 1,
        .misplaced = c->failures,
        .violations = atomic_read(&sf_violations),
        /* Trace buffers are never freed, and keep what they have recorded. */
        .tracing = c->pages[CLASS_TRACE] || vpmu_mode != XENPMU_MODE_OFF ||
                   IS_ENABLED(CONFIG_DEBUG_TRACE),
    };
    unsigned int i;

    BUILD_BUG_ON(ARRAY_SIZE(r.global) != NR_CLASSES);

    r.passed = !r.misplaced && !r.violations && !r.tracing;
    for ( i = 0; i < NR_CLASSES; i++ )
    {
        r.global[i].class = class_names[i];
        r.global[i].pages = c->pages[i];
    }

    if ( c->verbose )
        print_result(&r);

    spin_lock(&result_lock);
    result = r;
    running = again;
    check = (struct check){ .verbose = again_verbose };
    again = again_verbose = false;
    if ( running )
        set_timer(&slice_timer, NOW());
    spin_unlock(&result_lock);
}

static void cf_check run_slice(void *unused)
{
    struct check *c = &check;

    c->deadline = NOW() + SLICE;

    if ( !c->global_done )
        c->global_done = check_global(c, &idle_pg_table->l4, 0,
                                      L4_PAGETABLE_SHIFT);

    if ( c->global_done && check_domains(c) )
        finish(c);
    else
        set_timer(&slice_timer, NOW() + SLICE);
}

static DECLARE_TASKLET(check_tasklet, run_slice, NULL);

static void cf_check schedule_slice(void *unused)
{
    tasklet_schedule(&check_tasklet);
}

/* A run that is under way may have missed something, so another follows it. */
void sf_check_start(bool verbose)
{
    spin_lock(&result_lock);

    if ( running )
    {
        again = true;
        again_verbose |= verbose;
    }
    else
    {
        running = true;
        check.verbose = verbose;
        tasklet_schedule(&check_tasklet);
    }

    spin_unlock(&result_lock);
}

struct sf_check_result sf_check_result(void)
{
    struct sf_check_result r;

    spin_lock(&result_lock);
    r = result;
    r.pending = running + again;
    spin_unlock(&result_lock);

    return r;
}

static void cf_check check_key(unsigned char key)
{
    sf_check_start(true);
}

static int __init cf_check check_init(void)
{
    init_timer(&slice_timer, schedule_slice, NULL, 0);
    register_keyhandler('K', check_key, "check secret-free address spaces", 0);

    return 0;
}
__initcall(check_init);
