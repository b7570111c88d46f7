/* SPDX-License-Identifier: MIT */
#include "cli/paths.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* NULL without /proc. */
static char *command_folder(struct arena *arena)
{
	char path[PATH_MAX];
	ssize_t length = readlink("/proc/self/exe", path, sizeof(path));
	const char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;

	return slash ? arena_substring(arena, path, (size_t)(slash - path)) : NULL;
}

/* What follows the prefix, with one slash before it; NULL if the path lies elsewhere. */
static const char *below_prefix(const char *path)
{
	size_t length = strlen(INSTALL_PREFIX);

	while (length > 0 && INSTALL_PREFIX[length - 1] == '/')
		length--;
	if (strncmp(path, INSTALL_PREFIX, length) != 0 || path[length] != '/')
		return NULL;
	return path + length + strspn(path + length, "/") - 1;
}

/* What was installed under the prefix has moved with the command. */
static const char *relocate(struct arena *arena, const char *installed)
{
	const char *folder = command_folder(arena);
	const char *commands = below_prefix(INSTALL_BINDIR);
	const char *rest = below_prefix(installed);

	if (!folder || !commands || !rest || !text_ends_with(folder, commands))
		return installed;
	return arena_format(arena, "%.*s%s", (int)(strlen(folder) - strlen(commands)), folder,
	                    rest);
}

const char *path_of_plugins(struct arena *arena)
{
	const char *folder = command_folder(arena);
	const char *beside = folder ? arena_format(arena, "%s/plugins", folder) : NULL;

	if (beside && access(beside, F_OK) == 0)
		return beside; /* a build tree */
	return relocate(arena, INSTALL_PLUGINDIR);
}

const char *path_of_system_config(struct arena *arena)
{
	return relocate(arena, INSTALL_SYSCONFDIR "/tapline.ini");
}

static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value == '/' ? value : NULL;
}

static const char *user_place(struct arena *arena, const char *variable, const char *in_home,
                              const char *name)
{
	const char *base = absolute_variable(variable);
	const char *home = absolute_variable("HOME");

	if (base)
		return arena_format(arena, "%s/%s", base, name);
	if (!home) {
		const struct passwd *user = getpwuid(geteuid());

		home = user ? user->pw_dir : "";
	}
	return *home == '/' ? arena_format(arena, "%s/%s/%s", home, in_home, name) : NULL;
}

const char *path_of_user_config(struct arena *arena)
{
	return user_place(arena, "XDG_CONFIG_HOME", ".config", "tapline/tapline.ini");
}

const char *path_of_cache(struct arena *arena)
{
	return user_place(arena, "XDG_CACHE_HOME", ".cache", "tapline");
}
