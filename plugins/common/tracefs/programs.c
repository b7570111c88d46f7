/* SPDX-License-Identifier: MIT */
#include "common/tracefs/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/tracefs/support.h"
#include "common/tracefs/tracefs.h"

/* A longer path would crowd the arguments out of a definition. */
#define LONGEST_PATH 200
#define DIGESTED_BYTES 64
#define SEARCH_STEP 16384

struct program *program_create(int file)
{
	struct program *program = file < 0 ? NULL : calloc(1, sizeof(*program));

	if (!program || fstat(file, &program->status) != 0) {
		if (file >= 0)
			close(file);
		free(program);
		return NULL;
	}
	program->file = file;
	snprintf(program->alias, sizeof(program->alias), "/proc/self/fd/%d", file);
	return program;
}

static void unmap(struct program *program)
{
	if (program->mapping)
		munmap(program->mapping, (size_t)program->status.st_size);
	program->mapping = NULL;
}

static void program_destroy(struct program *program)
{
	unmap(program);
	if (program->file >= 0)
		close(program->file);
	free(program);
}

const char *program_path(const struct program *program)
{
	const char *path = program->object->path;

	return program->is_named && tracefs_takes_path(path) && strlen(path) <= LONGEST_PATH
	               ? path
	               : program->alias;
}

/* Its note is nearly always in the first page. The file is read, as it may shrink at any time. */
static bool has_build_id(const struct program *program, const struct tapline_object *object)
{
	unsigned char bytes[SEARCH_STEP + UINT8_MAX];
	ssize_t length;

	for (off_t at = 0; (length = pread(program->file, bytes, sizeof(bytes), at)) > 0;
	     at += SEARCH_STEP)
		if (memmem(bytes, (size_t)length, object->build_id, object->build_id_length))
			return true;
	return false;
}

/* Tools such as patchelf move code within a file, and keep its build-id. */
static uint64_t digest_sites(const struct program *program, const struct tapline_object *object,
                             const struct tapline_request *request)
{
	uint64_t digest = 0;

	for (uint32_t i = 0; i < request->site_count; i++) {
		const struct tapline_place *place = request->sites[i]->place;
		uint64_t words[DIGESTED_BYTES / 8] = { 0 };

		if (place->object != object ||
		    pread(program->file, words, sizeof(words), (off_t)place->file_offset) <= 0)
			continue;
		for (size_t j = 0; j < COUNT_OF(words); j++)
			digest = (digest ^ digest >> 29 ^ words[j]) * UINT64_C(0x9e3779b97f4a7c15);
	}
	return digest;
}

bool program_is_copy(struct program *program, const struct program *named,
                     const struct tapline_request *request)
{
	return named->object->build_id_length > 0 &&
	       digest_sites(program, named->object, request) == named->digest &&
	       has_build_id(program, named->object);
}

void programs_add(struct programs *programs, struct program *program)
{
	program->next = programs->first;
	programs->first = program;
}

struct program *programs_open(struct programs *programs, const struct tapline_object *object,
                              const struct tapline_request *request)
{
	for (struct program *known = programs->first; known; known = known->next)
		if (known->is_named && known->object == object)
			return known;

	struct program *program = program_create(open(object->path, O_RDONLY | O_CLOEXEC));

	if (!program)
		return NULL;
	if (object->build_id_length > 0 && !has_build_id(program, object)) {
		program_destroy(program);
		errno = ESTALE;
		return NULL;
	}

	void *mapping = mmap(NULL, (size_t)program->status.st_size, PROT_READ, MAP_PRIVATE,
	                     program->file, 0);

	program->object = object;
	program->is_named = true;
	program->digest = digest_sites(program, object, request);
	program->mapping = mapping == MAP_FAILED ? NULL : mapping;
	programs_add(programs, program);
	return program;
}

void programs_unmap(struct programs *programs)
{
	for (struct program *program = programs->first; program; program = program->next)
		unmap(program);
}

void programs_release(struct programs *programs)
{
	for (struct program *program; (program = programs->first);) {
		programs->first = program->next;
		program_destroy(program);
	}
}
