/* SPDX-License-Identifier: MIT */
#include "common/tracefs/modules.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/tracefs/support.h"

/* Less than it takes to unload a module and load another. */
#define CHECK_INTERVAL (10 * MILLISECOND)

struct module_watch *modules_watch(struct module_watch **list, const struct tapline_object *object)
{
	while (*list && (*list)->object != object)
		list = &(*list)->next;
	if (!*list) {
		*list = calloc(1, sizeof(**list));
		if (*list)
			(*list)->object = object;
	}
	return *list;
}

/* A module that has gone again, or has no build-id, leaves the last verdict standing. */
static void check(struct module_watch *watch, const struct tapline_host *host)
{
	const struct tapline_object *object = watch->object;
	char path[256];
	size_t length;

	snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", object->name);

	char *note = read_whole_file(AT_FDCWD, path, &length);

	if (!note)
		return;

	bool differs = !memmem(note, length, object->build_id, object->build_id_length);

	if (differs && !watch->is_other_build)
		host_warn(host,
		          "the module %s that was loaded is another build than %s: its hits are "
		          "left out",
		          object->name, object->path ? object->path : "ours");
	watch->is_other_build = differs;
	free(note);
}

bool modules_is_other_build(struct module_watch *watch, const struct tapline_host *host,
                            uint64_t time)
{
	if (watch->object->build_id_length > 0 &&
	    (watch->checked_at == 0 || time > watch->checked_at + CHECK_INTERVAL)) {
		watch->checked_at = monotonic_now();
		check(watch, host);
	}
	return watch->is_other_build;
}

void modules_release(struct module_watch **list)
{
	while (*list) {
		struct module_watch *next = (*list)->next;

		free(*list);
		*list = next;
	}
}
