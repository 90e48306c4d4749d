/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Asking a pager for a page without touching the owner's ring.
 *
 * A grantee may find the granted page paged out, or fail to unshare it.  The
 * ring is the granter's memory, so the request waits in Xen's own for a
 * tasklet.  It names a frame and holds no data.
 */

#include <xen/vm_event.h>

#include "private.h"

static bool take_event(struct vm_event_domain *ved, struct sf_vm_event *event)
{
    struct sf_vm_event_queue *queue = &ved->deferred;
    bool found;

    spin_lock(&ved->lock);
    found = queue->cons != queue->prod;
    if ( found )
        *event = queue->event[queue->cons++ % ARRAY_SIZE(queue->event)];
    spin_unlock(&ved->lock);

    return found;
}

static void cf_check put_events(void *data)
{
    struct vm_event_domain *ved = data;
    struct sf_vm_event event;

    while ( take_event(ved, &event) )
    {
        vm_event_request_t req = {
            .reason = event.reason,
            .flags = event.flags,
            .vcpu_id = event.vcpu_id,
            .u.mem_paging = event.page,
        };

        vm_event_put_request(ved->deferred.domain, ved, &req);
    }
}

bool sf_vm_event_defer(struct vm_event_domain *ved,
                       const vm_event_request_t *req)
{
    struct sf_vm_event_queue *queue = &ved->deferred;

    if ( sf_may_inspect(queue->domain) )
        return false;

    BUILD_BUG_ON(sizeof(req->u.mem_sharing) != sizeof(req->u.mem_paging));
    ASSERT(req->reason == VM_EVENT_REASON_MEM_PAGING ||
           req->reason == VM_EVENT_REASON_MEM_SHARING);

    spin_lock(&ved->lock);

    /*
     * Each has claimed a slot of the ring, which is no larger unless the pager
     * answers more than it was asked.  The grantee will try again.
     */
    if ( queue->prod - queue->cons == ARRAY_SIZE(queue->event) )
    {
        spin_unlock(&ved->lock);
        vm_event_cancel_slot(queue->domain, ved);

        return true;
    }

    queue->event[queue->prod++ % ARRAY_SIZE(queue->event)] =
        (struct sf_vm_event){
            req->reason, req->flags, req->vcpu_id, req->u.mem_paging,
        };
    tasklet_schedule(&queue->tasklet);

    spin_unlock(&ved->lock);

    return true;
}

void sf_vm_event_init(struct domain *d, struct vm_event_domain *ved)
{
    ved->deferred.domain = d;
    tasklet_init(&ved->deferred.tasklet, put_events, ved);
}

/* The tasklet takes the ring's lock, which the caller holds. */
void sf_vm_event_destroy(struct vm_event_domain *ved)
{
    spin_unlock(&ved->lock);
    tasklet_kill(&ved->deferred.tasklet);
    spin_lock(&ved->lock);
}
