/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sending events without touching the receiver's pages.
 *
 * Shared info, vCPU info and the FIFO queues are private to the receiving
 * domain.  A sender only puts the channel on that domain's list and wakes the
 * vCPU.  Whichever vCPU of the domain next passes through Xen publishes the
 * list: when it is scheduled in, when it is poked, and before it blocks.
 *
 * The sender can't see whether the channel is masked, so a blocked vCPU may
 * wake up to find nothing to do.
 */

#include <xen/event.h>
#include <xen/softirq.h>
#include <asm/hardirq.h>
#include <asm/nmi.h>
#include <asm/shared.h>

#include "private.h"

#define EVENT_LISTED  (1U << 0)
#define EVENT_PENDING (1U << 1)

/* The rest of the domain may be polling a channel of an offline vCPU. */
static struct vcpu *pick_publisher(struct vcpu *v)
{
    struct vcpu *other;

    if ( likely(!(v->pause_flags & VPF_down)) )
        return v;

    for_each_vcpu ( v->domain, other )
        if ( !(other->pause_flags & VPF_down) )
            return other;

    return v;
}

/* Safe in interrupt context. */
bool sf_event_defer(struct vcpu *v, struct evtchn *chn)
{
    struct domain *d = v->domain;
    bool running;

    /*
     * With interrupts off, an HVM guest's event would be finished by a softirq
     * tasklet, by when another domain may be running.
     */
    if ( d == sf_mapcache()->domain &&
         (is_pv_domain(d) || (local_irq_is_enabled() && !in_irq())) )
        return false;

    if ( !(xchg(&chn->deferred, EVENT_LISTED | EVENT_PENDING) & EVENT_LISTED) )
    {
        struct evtchn *head;

        do {
            head = ACCESS_ONCE(d->arch.sf.deferred_events);
            chn->next_deferred = head;
        } while ( cmpxchg(&d->arch.sf.deferred_events, head, chn) != head );
    }

    v = pick_publisher(v);
    running = v->is_running;
    vcpu_unblock(v);
    if ( running )
        cpu_raise_softirq(v->processor, SF_EVENT_SOFTIRQ);

    return true;
}

/* The channel's write lock keeps senders and publishers out. */
void sf_event_cancel(struct evtchn *chn)
{
    chn->deferred &= ~EVENT_PENDING;
}

static noinline void publish_events(struct domain *d)
{
    struct evtchn *newest = xchg(&d->arch.sf.deferred_events, NULL);
    struct evtchn *chn, *oldest = NULL;

    /* The FIFO ABI delivers in the order of sending. */
    while ( (chn = newest) != NULL )
    {
        newest = chn->next_deferred;
        chn->next_deferred = oldest;
        oldest = chn;
    }

    while ( (chn = oldest) != NULL )
    {
        /* Once it is no longer listed, a sender may reuse the link. */
        oldest = chn->next_deferred;

        evtchn_read_lock(chn);
        if ( xchg(&chn->deferred, 0) & EVENT_PENDING )
            d->evtchn_port_ops->set_pending(d->vcpu[chn->notify_vcpu_id], chn);
        evtchn_read_unlock(chn);
    }
}

void cf_check sf_event_publish(void)
{
    struct domain *d = sf_loaded_vcpu()->domain;

    if ( ACCESS_ONCE(d->arch.sf.deferred_events) )
        publish_events(d);
}

void sf_event_init(void)
{
    open_softirq(SF_EVENT_SOFTIRQ, sf_event_publish);
}

/* The reasons for an NMI are in the hardware domain's shared info, too. */
static unsigned long nmi_reasons;

bool sf_nmi_reason_defer(unsigned int reason)
{
    set_bit(reason, &nmi_reasons);

    return true;
}

void sf_nmi_reason_publish(void)
{
    struct domain *d = current->domain;
    unsigned long reasons = is_hardware_domain(d) ? xchg(&nmi_reasons, 0) : 0;
    unsigned int reason;

    bitmap_for_each ( reason, &reasons, BITS_PER_LONG )
        set_bit(reason, nmi_reason(d));
}
