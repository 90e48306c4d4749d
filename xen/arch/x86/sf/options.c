/* SPDX-License-Identifier: GPL-2.0-only */
/* The "secret-free" boot option. */

#include <xen/param.h>

#include "private.h"

bool __read_mostly opt_sf_global_p2m = true;
unsigned int __read_mostly opt_sf_mapcache_entries = 32;

static int __init parse_mapcache(const char *s, const char *end)
{
    unsigned long entries = simple_strtoul(s, &s, 0);

    if ( s != end || entries < 4 || entries > SF_MAPCACHE_MAX_ENTRIES ||
         (entries & (entries - 1)) )
        return -EINVAL;

    opt_sf_mapcache_entries = entries;

    return 0;
}

static int __init cf_check parse_secret_free(const char *s)
{
    const char *ss;
    int val, rc = 0;

    do {
        ss = strchr(s, ',');
        if ( !ss )
            ss = strchr(s, '\0');

        if ( (val = parse_boolean("global-p2m", s, ss)) >= 0 )
            opt_sf_global_p2m = val;
        else if ( strncmp(s, "mapcache=", 9) || parse_mapcache(s + 9, ss) )
            rc = -EINVAL;

        s = ss + 1;
    } while ( *ss );

    return rc;
}
custom_param("secret-free", parse_secret_free);
