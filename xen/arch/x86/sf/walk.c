/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The short two-stage walk for HAP guests.
 *
 * For each guest table, the full walk locks the p2m, maps every level of it,
 * and takes a page reference.  With the p2m's tables in the global tier, the
 * common case needs one lock, and no mapping other than the guest's tables.
 *
 * Lifetime: the walk takes no references to tables.  It holds the p2m read
 * lock, and follows only present p2m_ram_rw entries.  The guest's own accesses
 * go through the same entries, so Xen has to remove one, under the write lock,
 * before the frame can be freed or change hands.  No translation is remembered
 * after the lock is dropped, so there is nothing to invalidate.
 *
 * Speculation: every index is masked to the size of its table.  A mispredicted
 * p2m lookup can only form an address in the global tier, and a mispredicted
 * guest walk only one in this vCPU's map cache.  Neither holds another
 * domain's data.
 */

#define GUEST_PAGING_LEVELS 4

#include <xen/domain_page.h>
#include <xen/nospec.h>
#include <xen/paging.h>
#include <xen/sched.h>

#include <asm/guest_pt.h>
#include <asm/hvm/emulate.h>
#include <asm/hvm/nestedhvm.h>
#include <asm/p2m.h>
#include <asm/sf.h>
#include <asm/sf-walk.h>

#include "../mm/mm-locks.h"
#include "compat.h"

/*
 * NPT and EPT agree on the frame address, and on the bits for "readable" and
 * "superpage".  Both keep the type from bit 52 up, where 0 stands for
 * p2m_ram_rw and for tables.  They differ in the width of the type, and in how
 * they mark it as waiting to be recalculated.
 */
#define NPT_TYPE       (0x7fUL << 52)
#define NPT_UP_TO_DATE _PAGE_USER
#define EPT_TYPE       (0x3fUL << 52)
#define EPT_RECALC     (1UL << 10)
#define EPT_NO_VE      (1UL << 63) /* Set in empty entries too. */

enum lookup {
    LOOKUP_RAM,   /* Present, and of type p2m_ram_rw. */
    LOOKUP_HOLE,  /* Nothing there: accesses get emulated. */
    LOOKUP_OTHER,
};

static always_inline unsigned long entry_frame(uint64_t entry)
{
    return (entry & PADDR_MASK) >> PAGE_SHIFT;
}

/*
 * Lookups under one hold of the read lock.  A walk's frames tend to lie in the
 * same GiB, so the last level 2 table is kept.
 */
struct reader {
    struct p2m_domain *p2m;
    bool global;
    uint64_t mask;         /* The bits that tell whether an entry is plain. */
    const uint64_t *l2;
    unsigned long l2_gib;
};

/* Frames covered by one entry at @level, less one. */
static always_inline unsigned long level_mask(unsigned int level)
{
    return (1UL << ((level - 1) * PAGETABLE_ORDER)) - 1;
}

static always_inline unsigned int level_index(unsigned long frame,
                                              unsigned int level)
{
    return (frame >> ((level - 1) * PAGETABLE_ORDER)) &
           (L1_PAGETABLE_ENTRIES - 1);
}

static always_inline const uint64_t *table_below(uint64_t entry)
{
    return maddr_to_virt(entry & PADDR_MASK & PAGE_MASK);
}

/* Read the @entry for @gfn at @level.  Is it plain RAM, or a table? */
static always_inline bool read_p2m_entry(
    const struct reader *r, const uint64_t *table, unsigned long gfn,
    unsigned int level, uint64_t *entry)
{
    BUILD_BUG_ON(p2m_ram_rw != 0);

    *entry = ACCESS_ONCE(table[level_index(gfn, level)]);

    return likely(!((*entry ^ (_PAGE_PRESENT | NPT_UP_TO_DATE)) & r->mask));
}

static always_inline enum lookup lookup_global(struct reader *r,
                                               unsigned long gfn, mfn_t *mfn)
{
    unsigned long offset = 0;
    uint64_t entry;

    if ( gfn > r->p2m->max_mapped_pfn )
        return LOOKUP_HOLE;

    if ( gfn >> PAGE_ORDER_1G != r->l2_gib )
    {
        entry = pagetable_get_paddr(p2m_get_pagetable(r->p2m));
        if ( !read_p2m_entry(r, table_below(entry), gfn, 4, &entry) ||
             !read_p2m_entry(r, table_below(entry), gfn, 3, &entry) )
            goto not_ram;

        if ( entry & _PAGE_PSE )
        {
            offset = gfn & level_mask(3);
            goto ram;
        }

        r->l2 = table_below(entry);
        r->l2_gib = gfn >> PAGE_ORDER_1G;
    }

    if ( !read_p2m_entry(r, r->l2, gfn, 2, &entry) )
        goto not_ram;

    if ( entry & _PAGE_PSE )
        offset = gfn & level_mask(2);
    else if ( !read_p2m_entry(r, table_below(entry), gfn, 1, &entry) )
        goto not_ram;

 ram:
    *mfn = _mfn(entry_frame(entry) + offset);

    return LOOKUP_RAM;

 not_ram:
    return (entry & ~EPT_NO_VE) ? LOOKUP_OTHER : LOOKUP_HOLE;
}

/* The same through the p2m's own method, which maps each table. */
static enum lookup lookup_mapped(struct p2m_domain *p2m, unsigned long gfn,
                                 mfn_t *mfn)
{
    p2m_type_t type;
    p2m_access_t access;

    *mfn = p2m->get_entry(p2m, _gfn(gfn), &type, &access, 0, NULL, NULL);

    return type == p2m_ram_rw  ? LOOKUP_RAM :
           type == p2m_mmio_dm ? LOOKUP_HOLE : LOOKUP_OTHER;
}

static always_inline enum lookup lookup(struct reader *r, unsigned long gfn,
                                        mfn_t *mfn)
{
    enum lookup found;
    mfn_t mapped;

    if ( unlikely(!r->global) )
    {
        found = lookup_mapped(r->p2m, gfn, &mapped);
        *mfn = mapped;

        return found;
    }

    found = lookup_global(r, gfn, mfn);

    /* With the lock held, the two can't differ. */
    if ( IS_ENABLED(CONFIG_DEBUG) && found != LOOKUP_OTHER )
    {
        BUG_ON(lookup_mapped(r->p2m, gfn, &mapped) != found);
        BUG_ON(found == LOOKUP_RAM && !mfn_eq(*mfn, mapped));
    }

    return found;
}

/* Take the read lock, unless this p2m is not one for short cuts. */
static always_inline bool start_reading(struct reader *r,
                                        struct p2m_domain *p2m)
{
    if ( unlikely(!p2m_is_hostp2m(p2m)) ||
         unlikely(!paging_mode_hap(p2m->domain)) ||
         unlikely(p2m_locked_by_me(p2m)) )
        return false;

    p2m_read_lock(p2m);

    /* No tables yet, or none any more. */
    if ( unlikely(pagetable_is_null(p2m_get_pagetable(p2m))) )
    {
        p2m_read_unlock(p2m);
        return false;
    }

    *r = (struct reader){
        .p2m = p2m,
        .global = sf_p2m_is_global(p2m->domain),
        .mask = _PAGE_PRESENT | (cpu_has_vmx ? EPT_TYPE | EPT_RECALC
                                             : NPT_TYPE | NPT_UP_TO_DATE),
        .l2_gib = ~0UL,
    };

    return true;
}

static always_inline struct page_info *get_ram(struct domain *d, mfn_t mfn)
{
    struct page_info *page = mfn_to_page(mfn);

    return get_page(page, d) ? page : NULL;
}

struct page_info *sf_get_ram_page(struct p2m_domain *p2m, gfn_t gfn)
{
    struct page_info *page = NULL;
    struct reader r;
    mfn_t mfn;

    if ( !start_reading(&r, p2m) )
        return NULL;

    if ( lookup(&r, gfn_x(gfn), &mfn) == LOOKUP_RAM )
        page = get_ram(p2m->domain, mfn);

    p2m_read_unlock(p2m);

    return page;
}

static always_inline uint64_t read_guest_entry(mfn_t mfn, unsigned int index)
{
    const uint64_t *table = map_domain_page(mfn);
    uint64_t entry = ACCESS_ONCE(table[index]);

    unmap_domain_page(table);

    return entry;
}

/*
 * An instruction that is emulated in several passes has to see the same
 * entries each time.  This is hvmemul_{read,write}_cache() in one search.
 * Gives an entry that isn't present if the cache is full.
 */
static uint64_t latch_guest_entry(struct hvmemul_cache *cache, paddr_t gpa,
                                  uint64_t entry)
{
    unsigned int i;

    for ( i = 0; i < cache->num_ents; i++ )
        if ( cache->ents[i].gpa == gpa && cache->ents[i].size == sizeof(entry) )
            return cache->ents[i].data;

    if ( unlikely(i >= cache->max_ents) )
        return 0;

    i = array_index_nospec(i, cache->max_ents);
    cache->ents[i].gpa = gpa;
    cache->ents[i].size = sizeof(entry);
    cache->ents[i].data = entry;
    cache->num_ents++;

    return entry;
}

/* The checks that apply only if every level has _PAGE_USER set. */
static bool user_page_allows(const struct vcpu *v, uint32_t pfec, uint64_t leaf)
{
    unsigned int pkru, pkey;

    if ( pfec & PFEC_insn_fetch )
        return (pfec & PFEC_user_mode) || !guest_smep_enabled(v);

    if ( !(pfec & PFEC_user_mode) && guest_smap_enabled(v) &&
         ((pfec & PFEC_implicit) ||
          !(guest_cpu_user_regs()->eflags & X86_EFLAGS_AC)) )
        return false;

    if ( !guest_pku_enabled(v) )
        return true;

    pkru = read_pkru();
    pkey = guest_l1e_get_pkey(l1e_from_intpte(leaf));

    return !read_pkru_ad(pkru, pkey) &&
           !((pfec & PFEC_write_access) && read_pkru_wd(pkru, pkey));
}

/* Follow the guest's tables.  Gives INVALID_GFN unless the access is fine. */
static always_inline gfn_t walk_tables(const struct vcpu *v, struct reader *r,
                                       unsigned long va, uint32_t pfec)
{
    /* Bits that every level needs to have set, and those to look at. */
    uint64_t required = _PAGE_PRESENT | _PAGE_ACCESSED, checked;
    uint64_t entry, user = _PAGE_USER;
    unsigned long gfn = PFN_DOWN(v->arch.hvm.guest_cr[3]);
    struct hvmemul_cache *cache = v->arch.priv->hvm_io.cache;
    bool emulating = cache->num_ents <= cache->max_ents;
    unsigned int level;

    if ( pfec & PFEC_user_mode )
        required |= _PAGE_USER;
    if ( pfec & PFEC_write_access )
        required |= _PAGE_RW;

    checked = required | guest_rsvd_bits(v);
    if ( pfec & PFEC_insn_fetch )
        checked |= put_pte_flags(_PAGE_NX_BIT);

#pragma GCC unroll 4
    for ( level = 4; level; level-- )
    {
        unsigned int index = level_index(PFN_DOWN(va), level);
        mfn_t mfn;

        if ( unlikely(lookup(r, gfn, &mfn) != LOOKUP_RAM) )
            return INVALID_GFN;

        ASSERT(page_get_owner(mfn_to_page(mfn)) == v->domain);

        entry = read_guest_entry(mfn, index);
        if ( emulating )
            entry = latch_guest_entry(
                cache, pfn_to_paddr(gfn) + index * sizeof(entry), entry);

        if ( unlikely((entry & checked) != required) )
            return INVALID_GFN;

        /* _PAGE_GLOBAL is reserved here on AMD only, but nobody sets it. */
        if ( level == 4 && unlikely(entry & (_PAGE_PSE | _PAGE_GLOBAL)) )
            return INVALID_GFN;

        user &= entry;
        gfn = entry_frame(entry);

        if ( level > 1 && (entry & _PAGE_PSE) )
        {
            /* The lowest bit of a superpage's frame is _PAGE_PSE_PAT. */
            gfn &= ~1UL;

            if ( unlikely(gfn & level_mask(level)) ||
                 (level == 3 && !guest_can_use_l3_superpages(v->domain)) )
                return INVALID_GFN;

            gfn |= PFN_DOWN(va) & level_mask(level);
            break;
        }
    }

    if ( ((pfec & PFEC_write_access) && !(entry & _PAGE_DIRTY)) ||
         (user ? !user_page_allows(v, pfec, entry) : guest_pks_enabled(v)) )
        return INVALID_GFN;

    return _gfn(gfn);
}

/* If the target is RAM, and @page isn't NULL, also take a reference to it. */
static gfn_t walk(const struct vcpu *v, struct p2m_domain *p2m,
                  unsigned long va, uint32_t pfec, struct page_info **page)
{
    struct reader r;
    gfn_t gfn;
    mfn_t mfn;

    /* A fork fills the holes of its p2m when they are looked up. */
    if ( unlikely(v != current) || unlikely(mem_sharing_is_fork(v->domain)) ||
         !start_reading(&r, p2m) )
        return INVALID_GFN;

    gfn = walk_tables(v, &r, va, pfec);

    /* INVALID_GFN lies beyond the p2m, and passes as a hole. */
    switch ( lookup(&r, gfn_x(gfn), &mfn) )
    {
    case LOOKUP_RAM:
        if ( page && !(*page = get_ram(v->domain, mfn)) )
            gfn = INVALID_GFN;
        break;

    case LOOKUP_HOLE:
        break;

    case LOOKUP_OTHER:
        /* The full walk may have to populate, unshare or page it in. */
        gfn = INVALID_GFN;
        break;
    }

    p2m_read_unlock(p2m);

    return gfn;
}

gfn_t sf_walk(const struct vcpu *v, struct p2m_domain *p2m, unsigned long va,
              uint32_t pfec)
{
    return walk(v, p2m, va, pfec, NULL);
}

gfn_t sf_walk_to_page(const struct vcpu *v, unsigned long va, uint32_t pfec,
                      struct page_info **page)
{
    gfn_t gfn;

    if ( paging_get_hostmode(v)->guest_levels != 4 ||
         unlikely(vcpu_nestedhvm(v).nv_guestmode) )
        return INVALID_GFN;

    *page = NULL;
    gfn = walk(v, p2m_get_hostp2m(v->domain), va, pfec, page);

    /* Xen's own devices hide RAM.  Their locks nest outside of the p2m's. */
    if ( *page && unlikely(hvm_mmio_internal(gfn_to_gaddr(gfn))) )
    {
        put_page(*page);
        *page = NULL;
    }

    return gfn;
}
