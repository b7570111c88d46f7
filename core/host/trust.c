/* SPDX-License-Identifier: MIT */
#include "host/trust.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum { MAX_LINKS = 40 };

/* The user counts under sudo too; and whoever owns the command itself needs no plugin. */
static bool is_trusted_owner(uid_t owner)
{
	const char *sudo_user = getenv("SUDO_UID");
	struct stat command;

	return owner == 0 || owner == geteuid() ||
	       (sudo_user && owner == strtoul(sudo_user, NULL, 10)) ||
	       (stat("/proc/self/exe", &command) == 0 && owner == command.st_uid);
}

static int refuse(const char *path, const char *place, struct tapline_error *error)
{
	if (strcmp(path, place) == 0)
		tapline_error_set(error, EPERM, "refusing %s: it is world-writable", path);
	else
		tapline_error_set(error, EPERM, "refusing %s: %s is world-writable", path, place);
	return tapline_fail_hint(error, "move it to a folder of your own, or: chmod o-w %s", place);
}

/* Follows the path as the kernel does, so that the folders behind each link are checked too. */
static int check_way(struct arena *arena, const char *path, char *rest, struct tapline_error *error)
{
	const char *folder = "/";
	unsigned links = 0;

	for (const char *name; (name = strsep(&rest, "/"));) {
		const char *entry = arena_format(arena, "%s/%s", folder[1] ? folder : "", name);
		struct stat outer;
		struct stat inner;
		char target[PATH_MAX];

		if (!*name || strcmp(name, ".") == 0)
			continue;
		if (stat(folder, &outer) < 0 || lstat(entry, &inner) < 0)
			break; /* a link in /proc to a pipe leads to no file */
		bool guarded = (outer.st_mode & S_ISVTX) && is_trusted_owner(inner.st_uid);

		if ((outer.st_mode & S_IWOTH) && !guarded)
			return refuse(path, folder, error);
		ssize_t length = readlink(entry, target, sizeof(target));

		if (length <= 0) {
			folder = entry;
			continue;
		}
		if (++links > MAX_LINKS)
			return tapline_fail(error, ELOOP, "cannot read %s: %s", path,
			                    strerror(ELOOP));
		rest = arena_format(arena, "%.*s/%s", (int)length, target, rest ? rest : "");
		if (*target == '/')
			folder = "/";
	}
	return 0;
}

int trust_check(const char *path, struct tapline_error *error)
{
	char current[PATH_MAX] = "";
	struct stat status;

	if (stat(path, &status) < 0 || (*path != '/' && !getcwd(current, sizeof(current))))
		return tapline_fail(error, errno, "cannot read %s: %s", path, strerror(errno));
	if ((status.st_mode & S_IWOTH) && !S_ISCHR(status.st_mode))
		return refuse(path, path, error);
	struct arena arena = { 0 };
	int result = check_way(&arena, path, arena_format(&arena, "%s/%s", current, path), error);

	arena_release(&arena);
	return result;
}
