/* SPDX-License-Identifier: MIT */
#include "lib/event-format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A mount that is attached nowhere, and ends with its last descriptor. */
static int mount_privately(void)
{
	int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	int root = -1;

	if (context < 0)
		return -1;
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
	close(context);
	return root;
}

static int open_events(void)
{
	int events = open("/sys/kernel/tracing/events", O_PATH | O_CLOEXEC);
	int root = events < 0 && errno == ENOENT ? mount_privately() : -1;

	if (root < 0)
		return events;
	events = openat(root, "events", O_PATH | O_CLOEXEC);
	close(root);
	return events;
}

int event_format_open(const char *event)
{
	char path[PATH_MAX];
	int events = open_events();

	if (events < 0)
		return -1;
	snprintf(path, sizeof(path), "%s/format", event);
	int format = openat(events, path, O_RDONLY | O_CLOEXEC);

	close(events);
	return format;
}
