/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend-tracefs/support.h"
#include "backend-tracefs/tracefs.h"

/* A longer path would crowd the arguments out of a definition. */
#define LONGEST_PATH 200

struct program {
	const struct tapline_object *object;
	int file;
	void *mapping; /* may be MAP_FAILED */
	size_t size;
	char alias[32];
};

static const char *path_of(const struct program *program)
{
	const char *path = program->object->path;

	return tracefs_takes_path(path) && strlen(path) <= LONGEST_PATH ? path : program->alias;
}

const char *programs_open(struct programs *programs, const struct tapline_object *object)
{
	struct program program = { .object = object, .mapping = MAP_FAILED };
	struct stat status;

	for (uint32_t i = 0; i < programs->count; i++)
		if (programs->items[i].object == object)
			return path_of(&programs->items[i]);
	program.file = open(object->path, O_RDONLY | O_CLOEXEC);
	if (program.file < 0)
		return NULL;
	snprintf(program.alias, sizeof(program.alias), "/proc/self/fd/%d", program.file);
	if (!APPEND(programs->items, programs->count, program)) {
		close(program.file);
		errno = ENOMEM;
		return NULL;
	}

	struct program *added = &programs->items[programs->count - 1];

	if (fstat(added->file, &status) == 0) {
		added->size = (size_t)status.st_size;
		added->mapping = mmap(NULL, added->size, PROT_READ, MAP_PRIVATE, added->file, 0);
	}
	return path_of(added);
}

void programs_release(struct programs *programs)
{
	for (uint32_t i = 0; i < programs->count; i++) {
		if (programs->items[i].mapping != MAP_FAILED)
			munmap(programs->items[i].mapping, programs->items[i].size);
		close(programs->items[i].file);
	}
	free(programs->items);
	*programs = (struct programs){ 0 };
}
