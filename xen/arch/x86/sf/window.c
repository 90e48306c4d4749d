/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Windows: ephemeral mappings of somebody else's private pages.
 *
 * The toolstack reaches a guest's state by following the usual pointers.  That
 * faults, and the one page is mapped at its own address, in the tables of the
 * running vCPU only.  Faults are not taken speculatively, so a window opens
 * just for an access that really happens.  A softirq closes it, which is
 * before any guest runs.  Closing a window early costs no more than another
 * fault, so any full TLB flush may do that, too.
 */

#include <xen/sf-policy.h>
#include <xen/softirq.h>
#include <asm/hardirq.h>

#include "private.h"

#define MAX_WINDOWS 16
#define MAX_TABLES  6

struct sf_windows {
    unsigned int nr_windows, nr_tables;
    /* Was anything but a grant table looked at, since the last stack wipe? */
    bool stack_is_tainted;

    struct {
        l1_pgentry_t *pte;
        const void *va;
    } window[MAX_WINDOWS];

    /* Spare tables, and the entries that point at those in use. */
    struct {
        void *page;
        intpte_t link;
        intpte_t *parent;
    } table[MAX_TABLES];
};

static DEFINE_PER_CPU_READ_MOSTLY(struct sf_windows *, windows);
DEFINE_PER_CPU(unsigned long, sf_latest_window);

atomic_t sf_violations;

void sf_window_free(struct sf_windows *w)
{
    unsigned int i;

    for ( i = 0; w && i < MAX_TABLES; i++ )
        free_xenheap_page(w->table[i].page);
    xfree(w);
}

struct sf_windows *sf_window_alloc(const struct domain *d)
{
    struct sf_windows *w = xzalloc(struct sf_windows);
    unsigned int i;

    for ( i = 0; w && i < MAX_TABLES; i++ )
    {
        w->table[i].page = sf_alloc_table(d);
        if ( !w->table[i].page )
        {
            sf_window_free(w);

            return NULL;
        }

        w->table[i].link = l2e_get_intpte(
            l2e_from_paddr(__pa(w->table[i].page), __PAGE_HYPERVISOR_RW));
    }

    return w;
}

void sf_window_adopt(struct sf_windows *w)
{
    this_cpu(windows) = w;
}

bool sf_window_is_open(unsigned int cpu)
{
    return read_atomic(&idle_vcpu[cpu]->arch.sf.windows->nr_windows);
}

static noinline void close_windows(struct sf_windows *w)
{
    unsigned long flags;
    unsigned int i;

    local_irq_save(flags);

    /* Unlink first, so that the flushes drop cached upper levels as well. */
    while ( w->nr_tables )
        write_atomic(w->table[--w->nr_tables].parent, 0);

    for ( i = 0; i < w->nr_windows; i++ )
    {
        l1e_write(w->window[i].pte, l1e_empty());
        sf_flush_page(w->window[i].va);
    }
    write_atomic(&w->nr_windows, 0);
    this_cpu(sf_latest_window) = 0;

    if ( !w->stack_is_tainted )
        clear_bit(SF_WINDOW_SOFTIRQ, &softirq_pending(smp_processor_id()));

    local_irq_restore(flags);
}

void sf_window_close(void)
{
    struct sf_windows *w = this_cpu(windows);

    if ( w->nr_windows )
        close_windows(w);
}

/* Returns the table that @entry points at, which may be a spare one. */
static always_inline intpte_t *descend(struct sf_windows *w, intpte_t *entry)
{
    if ( *entry )
        return maddr_to_virt(*entry & PADDR_MASK & PAGE_MASK);

    w->table[w->nr_tables].parent = entry;
    write_atomic(entry, w->table[w->nr_tables].link);

    return w->table[w->nr_tables++].page;
}

static noinline void open_window(unsigned long va, const l1_pgentry_t *source)
{
    struct sf_windows *w = this_cpu(windows);
    struct sf_vcpu *sf = &sf_loaded_vcpu()->arch.sf;
    intpte_t *table = &sf->l2->l2;
    l1_pgentry_t *pte;
    unsigned long flags;

    local_irq_save(flags);

    if ( unlikely(w->nr_windows == MAX_WINDOWS ||
                  w->nr_tables > MAX_TABLES - 2) )
        close_windows(w);

    if ( unlikely(va >= SF_AREA_START(L2_PAGETABLE_ENTRIES)) )
        table = descend(w, &sf->l3[l3_table_offset(va)].l3);
    table = descend(w, &table[l2_table_offset(va)]);
    pte = (l1_pgentry_t *)&table[l1_table_offset(va)];

    if ( !l1e_get_intpte(*pte) )
    {
        sf->nr_windows++;
        w->window[w->nr_windows].pte = pte;
        w->window[w->nr_windows++].va = _p(va);
        sf_policy_foreign_begin();
        sf_policy_foreign_touched();
        l1e_write(pte, *source);

        if ( !(l1e_get_flags(*source) & PTE_GRANT) )
            w->stack_is_tainted = true;
        set_bit(SF_WINDOW_SOFTIRQ, &softirq_pending(smp_processor_id()));
    }
    this_cpu(sf_latest_window) = PFN_DOWN(va);

    local_irq_restore(flags);
}

void sf_window_open(const void *ptr)
{
    unsigned long va = (unsigned long)ptr & PAGE_MASK;

    open_window(va, &sf_area(sf_area_index(va))->l1[l1_table_offset(va)]);
}

bool sf_may_inspect(const struct domain *owner)
{
    const struct domain *d = sf_loaded_vcpu()->domain;

    return sf_is_trusted(d) || d == owner || d->target == owner;
}

static bool may_open(const struct domain *owner, l1_pgentry_t pte)
{
    /* The keys of crash-debug-*= look at every domain. */
    if ( sf_is_crashing() )
        return true;

    /* The fault may have cost an interrupted #PF handler its %cr2. */
    if ( in_irq() && !is_idle_vcpu(sf_loaded_vcpu()) )
        return false;

    return sf_may_inspect(owner) || (l1e_get_flags(pte) & PTE_GRANT);
}

/*
 * Only a bug in Xen gets here.  A guest may have been what triggered it, so a
 * release build carries on, but the host stops claiming to be secret-free.
 */
static void report_violation(const struct domain *owner,
                             const struct cpu_user_regs *regs)
{
    atomic_inc(&sf_violations);

    if ( printk_ratelimit() )
        printk(XENLOG_ERR "Secret-free violation: %pS reached %pd from %pv\n",
               _p(regs->rip), owner, sf_loaded_vcpu());

    ASSERT_UNREACHABLE();
}

bool sf_window_fault(unsigned long addr, const struct cpu_user_regs *regs)
{
    const struct sf_area *area;
    const l1_pgentry_t *source;

    if ( likely(!sf_is_private(addr)) || guest_mode(regs) ||
         (regs->error_code & (PFEC_page_present | PFEC_insn_fetch)) )
        return false;

    area = sf_area(sf_area_index(addr));
    if ( !area || !area->l1 )
        return false;

    source = &area->l1[l1_table_offset(addr)];
    if ( !(l1e_get_flags(*source) & _PAGE_PRESENT) )
        return false;

    if ( unlikely(!may_open(area->space->domain, *source)) )
        report_violation(area->space->domain, regs);

    open_window(addr, source);

    return true;
}

/*
 * What was read through a window has passed through the stack.  Softirqs run
 * near its top, so the frames of the finished operation are all below us.
 */
void sf_wipe_stack(void)
{
    asm volatile ( "mov %%rsp, %%rdi\n\t"
                   "and %[block], %%rdi\n\t"
                   "add %[bottom], %%rdi\n\t"
                   "mov %%rsp, %%rcx\n\t"
                   "sub %%rdi, %%rcx\n\t"
                   "jbe 1f\n\t"
                   "shr $3, %%ecx\n\t"
                   "rep stosq\n"
                   "1:"
                   :: "a" (0UL), [block] "i" (-STACK_SIZE),
                      [bottom] "i" (PRIMARY_STACK_SLOT * PAGE_SIZE)
                   : "rcx", "rdi", "memory" );
}

void cf_check sf_window_finish(void)
{
    struct sf_windows *w = this_cpu(windows);

    sf_window_close();

    if ( unlikely(w->stack_is_tainted) )
    {
        w->stack_is_tainted = false;
        sf_wipe_stack();
    }
}

void sf_window_init(void)
{
    open_softirq(SF_WINDOW_SOFTIRQ, sf_window_finish);
}
