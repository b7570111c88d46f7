/* SPDX-License-Identifier: MIT */
#include "common/tracefs/owner.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/tracefs/support.h"

#define PREFIX "tapline_"
#define TOKEN_DIGITS 8
#define TOKEN_MASK 0x7fffffffU
/* Every tracefs has it, and all its mounts share one inode. */
#define LOCK_FILE "README"

static struct flock byte_at(uint32_t token, short type)
{
	return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = token, .l_len = 1 };
}

/* In doubt, it is. */
static bool is_held(int file, uint32_t token)
{
	struct flock lock = byte_at(token, F_WRLCK);

	return fcntl(file, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

int owner_claim(struct owner *owner, const struct tracefs *tracefs, struct tapline_error *error)
{
	/* Two runs with one token only keep each other's leftovers until both have ended. */
	uint32_t token = (uint32_t)monotonic_now() & TOKEN_MASK;
	struct flock lock = byte_at(token, F_RDLCK);

	owner->lock = openat(tracefs->root, LOCK_FILE, O_RDONLY | O_CLOEXEC);
	if (owner->lock < 0 || fcntl(owner->lock, F_OFD_SETLK, &lock) != 0)
		return tapline_fail(error, errno, "cannot lock tracefs's " LOCK_FILE ": %s",
		                    strerror(errno));
	snprintf(owner->group, sizeof(owner->group), PREFIX "%d_%0*x", (int)getpid(), TOKEN_DIGITS,
	         token);
	return 0;
}

void owner_release(struct owner *owner)
{
	if (owner->lock >= 0)
		close(owner->lock);
	owner->lock = -1;
}

/* The token of tapline_PID_TOKEN, or NULL. */
static const char *token_in(const char *group)
{
	if (strncmp(group, PREFIX, strlen(PREFIX)) != 0)
		return NULL;

	const char *pid = group + strlen(PREFIX);
	const char *end = pid + strspn(pid, "0123456789");

	if (end == pid || *end != '_' || strlen(end + 1) != TOKEN_DIGITS ||
	    strspn(end + 1, "0123456789abcdef") != TOKEN_DIGITS)
		return NULL;
	return end + 1;
}

bool owner_is_trace_group(const char *group)
{
	return token_in(group) != NULL;
}

struct sweep {
	struct tracefs *tracefs;
	const struct tapline_host *host; /* may be NULL */
	const char *prefix;
	int lock_file;
	bool has_left_some;
	char last[160]; /* an event's probes are listed one by one, but removed together */
};

static void sweep_definition(void *context, struct definition_line *line)
{
	struct sweep *sweep = context;
	const char *token = token_in(line->group);
	char name[sizeof(sweep->last)];

	snprintf(name, sizeof(name), "%s/%s", line->group, line->event);
	if (!token || strncmp(line->group, sweep->prefix, strlen(sweep->prefix)) != 0 ||
	    strcmp(name, sweep->last) == 0 ||
	    (sweep->host && sweep->host->interrupted(sweep->host)))
		return;
	memcpy(sweep->last, name, sizeof(name));
	if (is_held(sweep->lock_file, (uint32_t)strtoul(token, NULL, 16)) ||
	    tracefs_remove(sweep->tracefs, line->file, line->group, line->event) == EBUSY)
		sweep->has_left_some = true;
}

/* The function tracer's instance has the name of its run's group. */
static void sweep_instances(struct sweep *sweep)
{
	int descriptor = openat(sweep->tracefs->root, "instances", O_RDONLY | O_CLOEXEC);
	DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		const char *token = token_in(entry->d_name);

		if (token && strncmp(entry->d_name, sweep->prefix, strlen(sweep->prefix)) == 0 &&
		    (is_held(sweep->lock_file, (uint32_t)strtoul(token, NULL, 16)) ||
		     (unlinkat(descriptor, entry->d_name, AT_REMOVEDIR) != 0 && errno == EBUSY)))
			sweep->has_left_some = true;
	}
	if (folder)
		closedir(folder);
	else if (descriptor >= 0)
		close(descriptor);
}

static bool sweep_groups(struct tracefs *tracefs, const struct tapline_host *host,
                         const char *prefix)
{
	struct sweep sweep = { tracefs, host, prefix,
		               .lock_file =
		                       openat(tracefs->root, LOCK_FILE, O_RDONLY | O_CLOEXEC) };
	struct tapline_error ignored;

	if (sweep.lock_file < 0)
		return false;
	tracefs_each_definition(tracefs, sweep_definition, &sweep, &ignored);
	sweep_instances(&sweep);
	close(sweep.lock_file);
	return !sweep.has_left_some;
}

void owner_sweep(struct tracefs *tracefs, const struct tapline_host *host)
{
	sweep_groups(tracefs, host, PREFIX);
}

bool owner_sweep_run(struct tracefs *tracefs, int pid)
{
	char prefix[32];

	snprintf(prefix, sizeof(prefix), PREFIX "%d_", pid);
	return sweep_groups(tracefs, NULL, prefix);
}
