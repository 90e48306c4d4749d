/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Once guests run, any line on the console may quote one: its own text, its
 * registers, an address that it used.  So all of it is treated as secret.
 *
 * The ring leaves the global tier, and only trusted domains map it.  Text that
 * is printed while another domain is loaded waits in a page that holds nobody
 * else's, until a tasklet moves it over.  The serial transmit buffer is drained
 * by interrupts, in any address space, so it is bypassed.
 */

#include <xen/console.h>
#include <xen/serial.h>
#include <xen/tasklet.h>

#include "private.h"

struct staging_page {
    mfn_t mfn;
    unsigned int len;
    domid_t writer;
};

/* The first nr_used are in use, oldest first.  Under the console lock. */
static struct staging_page *staging;
static unsigned int nr_staging, nr_used;

static bool __read_mostly hidden, crashing;

void __init sf_console_hide(char *ring, unsigned int size, int serial_handle)
{
    unsigned long flags;
    unsigned int i;

    /* Enough for every CPU to dump its guest's state at once. */
    nr_staging = 16 + 2 * nr_cpu_ids;
    staging = xzalloc_array(struct staging_page, nr_staging);
    BUG_ON(!staging);

    for ( i = 0; i < nr_staging; i++ )
    {
        struct page_info *pg = sf_alloc_frame(current->domain, 0, false);

        BUG_ON(!pg);
        staging[i].mfn = page_to_mfn(pg);
    }

    serial_start_sync(serial_handle);

    flags = console_lock_recursive_irqsave();
    hidden = true;
    for ( i = 0; i < PFN_UP(size); i++ )
        sf_global_retire(virt_to_page(ring) + i);
    console_unlock_recursive_irqrestore(flags);

    flush_all(FLUSH_TLB_GLOBAL);
}

char *sf_console_line(char *global)
{
    return hidden ? sf_local()->console_line : global;
}

/* Trusted domains format other domains' secrets, and must not keep them. */
void sf_console_line_done(char *line, int len)
{
    memset(line, 0, min(len, CONSOLE_LINE_SIZE));
}

char *sf_console_map(char *ptr)
{
    if ( !hidden )
        return ptr;

    return map_domain_page(_mfn(virt_to_mfn(ptr))) + PAGE_OFFSET(ptr);
}

void sf_console_unmap(const char *ptr)
{
    if ( sf_is_private(ptr) )
        unmap_domain_page(ptr);
}

void sf_console_drain(void)
{
    unsigned long flags = console_lock_recursive_irqsave();
    unsigned int i;

    for ( i = 0; i < nr_used; i++ )
    {
        char *text = map_domain_page(staging[i].mfn);

        conring_append(text, staging[i].len);
        memset(text, 0, staging[i].len);
        unmap_domain_page(text);
        staging[i].len = 0;
    }
    nr_used = 0;

    console_unlock_recursive_irqrestore(flags);
}

static void cf_check drain_in_idle(void *unused)
{
    sf_console_drain();
}

static DECLARE_TASKLET(drain_tasklet, drain_in_idle, NULL);

static struct staging_page *page_with_room(domid_t writer, size_t len)
{
    unsigned int i = nr_used;

    while ( i-- )
        if ( staging[i].writer == writer )
        {
            if ( staging[i].len + len <= PAGE_SIZE )
                return &staging[i];
            break;
        }

    if ( nr_used == nr_staging )
        return NULL;

    staging[nr_used].writer = writer;

    return &staging[nr_used++];
}

bool sf_console_stage(const char *str, size_t len)
{
    struct staging_page *page;

    if ( !hidden )
        return false;

    if ( crashing || sf_is_trusted(sf_loaded_vcpu()->domain) )
    {
        if ( nr_used )
            sf_console_drain();

        return false;
    }

    BUILD_BUG_ON(CONSOLE_LINE_SIZE > PAGE_SIZE);

    /* Without room, the ring misses this text.  The serial port has had it. */
    page = page_with_room(sf_loaded_vcpu()->domain->domain_id, len);
    if ( page )
    {
        char *text = map_domain_page(page->mfn);

        memcpy(text + page->len, str, len);
        unmap_domain_page(text);
        page->len += len;
    }

    tasklet_schedule(&drain_tasklet);

    return true;
}

void sf_console_crash(void)
{
    crashing = true;
}

bool sf_is_crashing(void)
{
    return crashing;
}
