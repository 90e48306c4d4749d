/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * /secret-free in hypfs.
 *
 * A node's size must not change while it is being read, and only a write has
 * the lock that rules that out.  So the report is a snapshot, which each write
 * to the control node renews.
 */

#include <xen/guest_access.h>
#include <xen/hypfs.h>
#include <asm/sf-status.h>

#include "private.h"

/* No line is longer, even with every counter at its maximum. */
#define LINE_SIZE   128
#define FIXED_LINES 32

struct text {
    char *buf;
    size_t len, size;
};

static char boot_notes_buf[2048];
static struct text boot_notes = {
    .buf = boot_notes_buf,
    .size = sizeof(boot_notes_buf),
};

static HYPFS_DIR_INIT(sf_dir, "secret-free");
static HYPFS_STRING_INIT(report_node, "report");

static void __attribute__((format(printf, 2, 3)))
append(struct text *t, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    t->len += vscnprintf(t->buf + t->len, t->size - t->len, fmt, args);
    va_end(args);
}

void __init sf_status_note(const char *kind, const char *name,
                           const char *state, const char *why)
{
    append(&boot_notes, "%s\t%s\t%s\t%s\n", kind, name, state, why);
}

static void report_check(struct text *t)
{
    struct sf_check_result r = sf_check_result();
    unsigned int i;

    append(t, "check\truns\t%u\ncheck\tpending\t%u\n", r.runs, r.pending);
    if ( !r.runs )
        return;

    append(t, "check\tpassed\t%d\ncheck\tmisplaced\t%u\n"
           "check\tviolations\t%u\ncheck\ttracing\t%d\nram\tpages\t%lu\n",
           r.passed, r.misplaced, r.violations, r.tracing, total_pages);

    for ( i = 0; i < ARRAY_SIZE(r.global); i++ )
        append(t, "global\t%s\t%lu\n", r.global[i].class, r.global[i].pages);
}

static void report_domain(struct text *t, const struct domain *d)
{
    unsigned long fills = 0, uncached = 0, windows = 0;
    unsigned int pages = read_atomic(&d->arch.sf.space.nr_pages);
    const struct vcpu *v;

    for_each_vcpu ( d, v )
    {
        fills += v->arch.sf.nr_fills;
        uncached += v->arch.sf.nr_uncached;
        windows += v->arch.sf.nr_windows;
        pages += read_atomic(&v->arch.sf.space.nr_pages);
    }

    append(t, "domain\t%u\t%lu\t%lu\t%lu\t%u\n",
           d->domain_id, fills, uncached, windows, pages);
}

static int renew_report(void)
{
    static char *report;
    unsigned int room = 0;
    const struct domain *d;
    struct text t = {};

    rcu_read_lock(&domlist_read_lock);

    for_each_domain ( d )
        room++;

    t.size = (FIXED_LINES + room) * LINE_SIZE + boot_notes.len;
    t.buf = vmalloc(t.size);
    if ( t.buf )
    {
        report_check(&t);
        append(&t, "%s", boot_notes.buf);

        /* A domain created meanwhile may push one into the next report. */
        for_each_domain ( d )
        {
            if ( !room-- )
                break;
            report_domain(&t, d);
        }
        report_domain(&t, idle_vcpu[0]->domain);
    }

    rcu_read_unlock(&domlist_read_lock);

    if ( !t.buf )
        return -ENOMEM;

    hypfs_string_set_reference(&report_node, t.buf);
    vfree(report);
    report = t.buf;

    return 0;
}

static int cf_check write_control(struct hypfs_entry_leaf *leaf,
                                  hypfs_data_handle_t uaddr, unsigned int ulen)
{
    char command[sizeof("refresh")] = {};

    if ( ulen > sizeof(command) )
        return -EINVAL;

    if ( copy_from_guest(command, uaddr, ulen) )
        return -EFAULT;

    if ( !strncmp(command, "check", sizeof(command)) )
        sf_check_start(false);
    else if ( strncmp(command, "refresh", sizeof(command)) )
        return -EINVAL;

    return renew_report();
}

static int __init cf_check status_init(void)
{
    static HYPFS_COMMAND_INIT(control_node, "control", sizeof("refresh"));

    hypfs_set_writer(&control_node, write_control);
    hypfs_string_set_reference(&control_node, "");
    hypfs_string_set_reference(&report_node, "");

    hypfs_add_dir(&hypfs_root, &sf_dir, true);
    hypfs_add_leaf(&sf_dir, &control_node, true);
    hypfs_add_leaf(&sf_dir, &report_node, true);

    return 0;
}
__initcall(status_init);
