/* SPDX-License-Identifier: MIT */
#include "object/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "host/trust.h"
#include "object/files.h"
#include "object/image.h"

#define DELETED " (deleted)"

/* A path by name is best, as the debuginfo may lie beside the file. */
static const char *best_path(struct arena *arena, int pid, const char *range, const char *path)
{
	const char *link = arena_format(arena, "/proc/%d/map_files/%s", pid, range);
	const char *in_root = arena_format(arena, "/proc/%d/root%s", pid, path);

	if (!file_is_regular(link))
		return NULL;
	return file_is_same(link, path) ? path : file_is_same(link, in_root) ? in_root : link;
}

/* A line reads "RANGE ACCESS OFFSET DEVICE INODE PATH". */
void mapped_by_process(struct arena *arena, int pid, mapped_list *files)
{
	char *rest = file_read(arena, arena_format(arena, "/proc/%d/maps", pid), NULL);

	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *range = strsep(&line, " "), *access = strsep(&line, " ");
		char *path = line ? strchr(line, '/') : NULL;

		if (!path || !strchr(access, 'x'))
			continue;
		if (text_ends_with(path, DELETED))
			path[strlen(path) - strlen(DELETED)] = '\0';

		/* The names in map_files have no leading zeros. */
		char *end;
		unsigned long long start = strtoull(range, &end, 16);
		const char *best = best_path(
			arena, pid,
			arena_format(arena, "%llx-%llx", start, strtoull(end + 1, NULL, 16)), path);

		if (best)
			LIST_ADD(arena, files, { path_last_component(path), best });
	}
}

/* It will be run as root, perhaps in a dry run, so it must be a loader that root installed. */
static const char *trusted_loader(struct arena *arena, const char *program)
{
	struct tapline_error ignored;
	struct image *image = image_open(program, &ignored);
	const struct section *section = image_section_named(image, ".interp");
	struct tapline_cursor cursor =
		section ? image_read_section(image, section) : (struct tapline_cursor){ 0 };
	const char *loader = section ? arena_string(arena, tapline_take_string(&cursor)) : NULL;
	const char *real = loader ? path_resolve(arena, "", loader) : NULL;
	struct stat status;

	image_close(image);
	return real &&
	                       text_matches_any("/lib*/ld*.so*|/usr/lib*/ld*.so*|/usr/lib*/libc.so",
	                                        real) &&
	                       stat(real, &status) == 0 && status.st_uid == 0 &&
	                       trust_check(real, &ignored) == 0
	               ? loader
	               : NULL;
}

static char *output_of(struct arena *arena, const char *const *words)
{
	int output = file_in_memory("", 0);
	posix_spawn_file_actions_t actions;
	char *text = NULL;
	pid_t pid;

	if (output < 0)
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (posix_spawn(&pid, words[0], &actions, NULL, (char *const *)words, environ) == 0) {
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
		text = file_read(arena, arena_format(arena, "/proc/self/fd/%d", output), NULL);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(output);
	return text;
}

/* Asked for a list, glibc's and musl's loaders run no code, and print "[NAME => ]PATH (0x...)". */
void mapped_by_loader(struct arena *arena, const char *program, mapped_list *files)
{
	const char *loader = trusted_loader(arena, program);
	char *rest = loader ? output_of(arena, (const char *[]){ loader, "--list", program, NULL })
	                    : NULL;

	for (char *line; (line = strsep(&rest, "\n"));) {
		char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
		char *start = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t ");

		if (!address || address <= start)
			continue;
		address[-1] = '\0';

		const char *path = strchr(start, '/') ? path_resolve(arena, "", start) : NULL;

		if (path)
			LIST_ADD(arena, files, { path_last_component(path), path });
	}
}
