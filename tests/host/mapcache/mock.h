/* SPDX-License-Identifier: GPL-2.0-only */
/* What mapcache.c needs of Xen.  cpu.c models the hardware behind it. */
#ifndef MAPCACHE_MOCK_H
#define MAPCACHE_MOCK_H

#include "xen-basics.h"

/* A point at which an interrupt, an NMI or another CPU may get in. */
void step(void);

#undef ACCESS_ONCE
#define ACCESS_ONCE(x) (*(step(), (volatile typeof(x) *)&(x)))
#define barrier()      step()

#define ASM_FLAG_OUT(yes, no) yes
#define BITS_TO_LONGS(bits)   (((bits) + BITS_PER_LONG - 1) / BITS_PER_LONG)
#define find_first_set_bit    __builtin_ctzl
#define arch_fetch_and_add    __sync_fetch_and_add
#define panic(...)            BUG()
#define system_state          0
#define SYS_STATE_suspend     1

#define PAGE_SHIFT           12
#define PAGE_SIZE            (1UL << PAGE_SHIFT)
#define XEN_VIRT_START       0UL
#define SF_MAPCACHE_START    GB(1024)
#define DIRECTMAP_VIRT_START GB(2048)
#define PAGE_HYPERVISOR_RW   3

typedef uint64_t intpte_t;
typedef struct { intpte_t l1; } l1_pgentry_t;

#define l1e_from_intpte(value)   ((l1_pgentry_t){ value })
#define l1e_from_pfn(pfn, flags) l1e_from_intpte((pfn) * PAGE_SIZE | (flags))
#define l1e_empty()              l1e_from_intpte(0)
#define l1e_get_intpte(pte)      ((pte).l1)
#define mfn_to_maddr(mfn)        (mfn_x(mfn) * PAGE_SIZE)
#define mfn_to_virt(mfn)         ((void *)DIRECTMAP_VIRT_START + (mfn) * PAGE_SIZE)

struct domain {
    struct { struct { unsigned int generation; } sf; } arch;
};

struct vcpu {
    struct domain *domain;
    struct {
        struct {
            unsigned int generation;
            unsigned long nr_fills, nr_uncached;
        } sf;
    } arch;
};

struct page_info {
    unsigned long count_info;
    struct domain *owner;
};

#define PGC_count_mask 0xffUL
#define PGC_xen_heap   (1UL << 62)
#define PGC_global     (1UL << 61)

/* Frame numbers start high, to show up any truncation. */
#define FIRST_MFN 0xfe12345678UL
#define NR_FRAMES 1024

extern struct page_info frames[NR_FRAMES];

#define mfn_valid(mfn)       (mfn_x(mfn) - FIRST_MFN < NR_FRAMES)
#define mfn_to_page(mfn)     (&frames[mfn_x(mfn) - FIRST_MFN])
#define page_get_owner(page) (step(), (page)->owner)

#include "mapcache.h"

extern struct cpu {
    struct sf_mapcache cache;
    l1_pgentry_t ptes[SF_MAPCACHE_SLOTS];
    intpte_t tlb[SF_MAPCACHE_SLOTS];
    bool irqs_off;
    unsigned int nmi_depth;
    unsigned long pte_writes, page_flushes, flushes_begun, flushes_done;
    /* The last uncached page that the mitigation policy was told of. */
    const struct page_info *reported;
    /* Called at each step(). */
    void (*disturb)(void);
} cpu;

extern bool sf_ready;
extern unsigned int opt_sf_mapcache_entries;

#define sf_mapcache()            (&cpu.cache)
#define sf_self_map()            cpu.ptes
#define in_nmi_handler()         (cpu.nmi_depth & 1)
#define in_mce_handler()         (cpu.nmi_depth > 1)
#define local_irq_is_enabled()   (!cpu.irqs_off)
#define local_irq_save(flags)    (step(), (flags) = cpu.irqs_off, cpu.irqs_off = true)
#define local_irq_restore(flags) (cpu.irqs_off = (flags), step())
#define flush_tlb_mask(mask)     flush_tlb_local()
#define sf_policy_map(page)      (cpu.reported = (page))
#define sf_window_close()        ((void)0)
#define sf_boot_map(mfn)         (BUG(), NULL)
#define sf_boot_unmap(ptr)       BUG()

void l1e_write(l1_pgentry_t *pte, l1_pgentry_t value);
void sf_flush_page(const void *va);
void flush_tlb_local(void);

/* The interface under test. */
void *map_domain_page(mfn_t mfn);
void unmap_domain_page(const void *ptr);
void *sf_map_pages(const mfn_t *mfns, unsigned int nr);
void sf_unmap_pages(const void *ptr, unsigned int nr);
void sf_mapcache_disown(struct domain *d);
void sf_mapcache_revoke(struct domain *d);
void sf_unmap_scrubbed(const void *ptr, unsigned int order);
void sf_flush_scrubbed(unsigned int order);
void sf_tlb_flushed(void);

#endif /* MAPCACHE_MOCK_H */
