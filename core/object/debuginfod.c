/* SPDX-License-Identifier: MIT */
/* Downloading debuginfo from the servers that DEBUGINFOD_URLS names. */
#include <stdlib.h>
#include <unistd.h>

#include "object/optional.h"
#include "object/private.h"

/* libdebuginfod's interface is small and stable, so its header is not needed to build. */
typedef int progress_function(void *client, long done, long total);

struct debuginfod {
	void *client; /* NULL if the library is missing */
	const struct reporter *reporter;
	const char *activity;
	void *(*debuginfod_begin)(void);
	void (*debuginfod_end)(void *client);
	int (*debuginfod_find_debuginfo)(void *client, const unsigned char *id, int length,
	                                 char **path);
	void (*debuginfod_set_progressfn)(void *client, progress_function *progress);
	void (*debuginfod_set_user_data)(void *client, void *data);
};

static int show_progress(void *client, long done, long total)
{
	/* The callback is handed only the client. */
	struct {
		struct debuginfod *(*debuginfod_get_user_data)(void *client);
	} library;
	void *handle = optional_library("libdebuginfod.so.1");

	if (!OPTIONAL_BIND(handle, &library, debuginfod_get_user_data))
		return 0;
	const struct debuginfod *debuginfod = library.debuginfod_get_user_data(client);

	if (total > 0)
		report_progress(debuginfod->reporter, debuginfod->activity, (uint64_t)done,
		                (uint64_t)total);
	return report_interrupted(debuginfod->reporter);
}

static struct debuginfod *begin(struct target *target)
{
	struct debuginfod *debuginfod = ARENA_NEW(&target->arena, struct debuginfod);
	void *library = optional_library("libdebuginfod.so.1");

	debuginfod->reporter = target->options.reporter;
	if (OPTIONAL_BIND(library, debuginfod, debuginfod_begin) &&
	    OPTIONAL_BIND(library, debuginfod, debuginfod_end) &&
	    OPTIONAL_BIND(library, debuginfod, debuginfod_find_debuginfo) &&
	    OPTIONAL_BIND(library, debuginfod, debuginfod_set_progressfn) &&
	    OPTIONAL_BIND(library, debuginfod, debuginfod_set_user_data))
		debuginfod->client = debuginfod->debuginfod_begin();
	if (!debuginfod->client) {
		report_warning(debuginfod->reporter, "DEBUGINFOD_URLS is set, but using it takes "
		                                     "libdebuginfod, which is not installed");
		return debuginfod;
	}
	debuginfod->debuginfod_set_user_data(debuginfod->client, debuginfod);
	debuginfod->debuginfod_set_progressfn(debuginfod->client, show_progress);
	return debuginfod;
}

const char *debuginfod_fetch(struct target *target, struct build_id id, const char *name)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	char *path = NULL;

	if (!servers || !servers[strspn(servers, " ")])
		return NULL;
	if (!target->debuginfod)
		target->debuginfod = begin(target);
	struct debuginfod *debuginfod = target->debuginfod;

	if (!debuginfod->client)
		return NULL;
	debuginfod->activity = arena_format(&target->arena, "downloading debuginfo for %s", name);
	int fd = debuginfod->debuginfod_find_debuginfo(debuginfod->client, id.bytes, (int)id.length,
	                                               &path);

	if (fd < 0) {
		report_detail(debuginfod->reporter, "debuginfod has nothing for %s: %s", name,
		              strerror(-fd));
		return NULL;
	}
	const char *copy = arena_string(&target->arena, path);

	close(fd);
	free(path);
	return copy;
}

void debuginfod_release(struct debuginfod *debuginfod)
{
	if (debuginfod && debuginfod->client)
		debuginfod->debuginfod_end(debuginfod->client);
}
