/* SPDX-License-Identifier: MIT */
#include "common/tracefs/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/tracefs/support.h"

#define USUAL_PLACE "/sys/kernel/tracing"

static const char *const file_names[PROBE_FILE_COUNT] = { "kprobe_events", "uprobe_events" };

static int fail_for_permission(struct tapline_error *error, int code, const char *what)
{
	tapline_error_set(error, code, "no permission to %s", what);
	if (geteuid() != 0)
		return tapline_fail_hint(error, "tracing needs root: run it with sudo");
	return tapline_fail_hint(error,
	                         "in a container, tracing needs CAP_SYS_ADMIN and a writable "
	                         "tracefs; under lockdown, the kernel forbids it");
}

static bool is_denial(int code)
{
	return code == EACCES || code == EPERM || code == EROFS;
}

static bool is_tracefs(const char *path)
{
	struct statfs status;

	return statfs(path, &status) == 0 && status.f_type == TRACEFS_MAGIC;
}

static const char *find_or_mount(struct tapline_error *error)
{
	static const char under_debugfs[] = "/sys/kernel/debug/tracing/.";

	if (is_tracefs(USUAL_PLACE))
		return USUAL_PLACE;
	/* Another run may have mounted it meanwhile. */
	if (mount("tracefs", USUAL_PLACE, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0 ||
	    errno == EBUSY)
		return USUAL_PLACE;

	int code = errno;

	if (is_tracefs(under_debugfs))
		return under_debugfs;
	if (is_denial(code)) {
		fail_for_permission(error, code, "mount tracefs on " USUAL_PLACE);
	} else {
		tapline_error_set(error, code, "cannot mount tracefs on " USUAL_PLACE ": %s",
		                  strerror(code));
		tapline_error_hint(error,
		                   "the kernel needs CONFIG_FTRACE, and /sys must be mounted");
	}
	return NULL;
}

int tracefs_open(struct tracefs *tracefs, struct tapline_error *error)
{
	if (tracefs->root >= 0)
		return 0;

	const char *path = find_or_mount(error);

	if (!path)
		return -1;
	tracefs->root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (tracefs->root >= 0)
		return 0;
	if (is_denial(errno))
		return fail_for_permission(error, errno, "use " USUAL_PLACE);
	return tapline_fail(error, errno, "cannot open %s: %s", path, strerror(errno));
}

void tracefs_close(struct tracefs *tracefs)
{
	for (int file = 0; file < PROBE_FILE_COUNT; file++)
		if (tracefs->files[file] >= 0)
			close(tracefs->files[file]);
	if (tracefs->root >= 0)
		close(tracefs->root);
	*tracefs = TRACEFS_CLOSED;
}

/* Never with O_TRUNC, which deletes everybody's probes. */
static int open_file(struct tracefs *tracefs, enum probe_file file)
{
	if (tracefs->files[file] < 0)
		tracefs->files[file] =
			openat(tracefs->root, file_names[file], O_WRONLY | O_APPEND | O_CLOEXEC);
	return tracefs->files[file] < 0 ? errno : 0;
}

int tracefs_require(struct tracefs *tracefs, enum probe_file file, struct tapline_error *error)
{
	if (tracefs_open(tracefs, error) != 0)
		return -1;

	int code = open_file(tracefs, file);

	if (code == 0)
		return 0;
	if (is_denial(code))
		return fail_for_permission(error, code, "define probes in " USUAL_PLACE);
	if (code != ENOENT)
		return tapline_fail(error, code, "cannot open %s: %s", file_names[file],
		                    strerror(code));
	if (file == UPROBE_FILE) {
		tapline_error_set(error, code,
		                  "this kernel has no uprobes: tracefs lacks uprobe_events");
		return tapline_fail_hint(error, "use a kernel built with CONFIG_UPROBE_EVENTS");
	}
	tapline_error_set(error, code, "this kernel has no kprobes: tracefs lacks kprobe_events");
	return tapline_fail_hint(
		error, "use a kernel built with CONFIG_KPROBE_EVENTS, or -b kmod if it has "
		       "CONFIG_KPROBES\nprograms (-x) and tracepoints (-e) need neither");
}

int tracefs_command(struct tracefs *tracefs, enum probe_file file, const char *command)
{
	int code = open_file(tracefs, file);

	while (code == 0 && write(tracefs->files[file], command, strlen(command)) < 0)
		code = errno == EINTR ? 0 : errno;
	return code;
}

int tracefs_remove(struct tracefs *tracefs, enum probe_file file, const char *group,
                   const char *event)
{
	char command[256];

	snprintf(command, sizeof(command), "-:%s/%s", group, event);
	return tracefs_command(tracefs, file, command);
}

/* Such as "r10:GROUP/EVENT PLACE A=%di B=%si". */
static bool split_definition(char *text, struct definition_line *line)
{
	static char none[] = "";

	line->is_return = text[0] == 'r';
	strsep(&text, ":");
	line->group = strsep(&text, "/");
	line->event = strsep(&text, " ");
	line->place = strsep(&text, " ");
	line->arguments = text ? text : none;
	return line->place != NULL;
}

int tracefs_each_definition(struct tracefs *tracefs,
                            void (*visit)(void *context, struct definition_line *line),
                            void *context, struct tapline_error *error)
{
	for (int file = 0; file < PROBE_FILE_COUNT; file++) {
		char *text = read_whole_file(tracefs->root, file_names[file], NULL);
		struct definition_line line = { .file = (enum probe_file)file };

		if (!text && is_denial(errno))
			return fail_for_permission(error, errno, "read the probes in " USUAL_PLACE);
		if (!text && errno != ENOENT)
			return tapline_fail(error, errno, "cannot read %s: %s", file_names[file],
			                    strerror(errno));
		for (char *rest = text; rest;)
			if (split_definition(strsep(&rest, "\n"), &line))
				visit(context, &line);
		free(text);
	}
	return 0;
}

char *tracefs_event_file(const struct tracefs *tracefs, const char *group, const char *event,
                         const char *name, size_t *length)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "events/%s/%s/%s", group, event, name);
	return read_whole_file(tracefs->root, path, length);
}

/* The kernel splits commands at white space, Latin-1's included, and cuts them at a '#'. */
bool tracefs_takes_path(const char *path)
{
	return strpbrk(path, " \t\n\v\f\r\xa0#") == NULL;
}
