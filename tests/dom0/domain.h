/* SPDX-License-Identifier: GPL-2.0-only */
/* What struct xen_domctl_createdomain needs on 4.20, and lacks on 4.14. */
#include <xenctrl.h>

#ifdef XEN_DOMCTL_GRANT_version
#define GRANT_OPTIONS .grant_opts = XEN_DOMCTL_GRANT_version(2),
#else
#define GRANT_OPTIONS
#endif
