/* SPDX-License-Identifier: MIT */
/* The kernel arms a module's probes in any module of that name. This tells if it is our build. */
#ifndef TRACEFS_MODULES_H
#define TRACEFS_MODULES_H

#include <tapline/site.h>

struct module_watch {
	struct module_watch *next;
	const struct tapline_object *object;
	uint64_t checked_at; /* 0: never */
	bool is_other_build;
};

/* Finds or adds the module in a list. NULL if memory has run out. */
struct module_watch *modules_watch(struct module_watch **list, const struct tapline_object *object);
/* For a hit at this time. It looks at the module now and then, and warns when that turns bad. */
bool modules_is_other_build(struct module_watch *watch, const struct tapline_host *host,
                            uint64_t time);
void modules_release(struct module_watch **list);

#endif
