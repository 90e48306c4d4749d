/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * RCU callbacks run in whichever address space they interrupt.  Those that
 * handle a domain's secrets continue in a tasklet, which has idle's.
 */

#include <xen/tasklet.h>

#include "private.h"

static struct rcu_head *pending;

static void cf_check run_pending(void *unused)
{
    struct rcu_head *head, *next = xchg(&pending, NULL);

    while ( (head = next) != NULL )
    {
        next = head->next;
        head->func(head);
    }
}

static DECLARE_TASKLET(idle_tasklet, run_pending, NULL);

void sf_call_in_idle(struct rcu_head *head, void (*func)(struct rcu_head *))
{
    struct rcu_head *next;

    head->func = func;
    do {
        next = ACCESS_ONCE(pending);
        head->next = next;
    } while ( cmpxchg(&pending, next, head) != next );

    tasklet_schedule(&idle_tasklet);
}
