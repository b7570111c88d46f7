/* SPDX-License-Identifier: MIT */
#include "output-perfdata/build-ids.h"

#include <errno.h>
#include <limits.h>

#include "output-perfdata/records.h"

#define MODULES_FOLDER "/lib/modules/"

void build_ids_release(struct build_ids *list)
{
	writer_release(&list->entries);
	writer_release(&list->module_list);
	numbering_release(&list->files);
}

static void read_module_list(struct writer *text, const char *release)
{
	char bytes[PATH_MAX];

	snprintf(bytes, sizeof(bytes), MODULES_FOLDER "%s/modules.dep", release);

	FILE *file = fopen(bytes, "re");

	for (size_t length; file && (length = fread(bytes, 1, sizeof(bytes), file)) > 0;)
		writer_bytes(text, bytes, length);
	writer_char(text, '\0');
	if (file)
		fclose(file);
}

/* `name` ends with a bracket. A dash in a file's name is an underscore in the module's. */
static bool is_file_of(const char *file, const char *name)
{
	for (; *name && *name != ']'; name++, file++)
		if (*name != (*file == '-' ? '_' : *file))
			return false;
	return strncmp(file, ".ko", strlen(".ko")) == 0;
}

/* perf reads a module's symbols only from a file that the recording names. */
static bool put_module_file(struct build_ids *list, const char *release, const char *name)
{
	if (!release || strlen(release) > NAME_MAX || strchr(release, '/'))
		return false;
	if (list->module_list.length == 0)
		read_module_list(&list->module_list, release);
	if (list->module_list.failure)
		return false;
	for (const char *line = list->module_list.bytes; *line; line += *line == '\n') {
		size_t length = strcspn(line, ":\n");
		const char *slash = memrchr(line, '/', length);

		if (length < PATH_MAX && is_file_of(slash ? slash + 1 : line, name)) {
			if (*line != '/')
				writer_format(&list->entries, MODULES_FOLDER "%s/", release);
			writer_bytes(&list->entries, line, length);
			return true;
		}
		line = strchrnul(line, '\n');
	}
	return false;
}

static uint64_t hash_file(const struct tapline_mapping *mapping)
{
	uint64_t hash = 0;

	memcpy(&hash, mapping->build_id,
	       mapping->build_id_length < sizeof(hash) ? mapping->build_id_length : sizeof(hash));
	for (const char *at = mapping->path; *at; at++)
		hash = hash * 131 + (unsigned char)*at;
	return hash;
}

void build_ids_add(struct build_ids *list, const struct tapline_system *system,
                   const struct tapline_mapping *mapping)
{
	struct writer *out = &list->entries;
	const char *path = mapping->path;
	uint32_t length = mapping->build_id_length;
	bool in_kernel = mapping->record.context == TAPLINE_CONTEXT_KERNEL;

	if (length == 0 || length > PERF_BUILD_ID_ROOM || !path || strlen(path) >= PATH_MAX ||
	    numbering_find(&list->files, hash_file(mapping)))
		return;
	if (!numbering_add(&list->files, hash_file(mapping)))
		out->failure = ENOMEM;

	uint16_t mode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	size_t start = record_begin(out, 0, PERF_MISC_BUILD_ID_SIZE | mode);

	put_u32(out, (uint32_t)-1); /* the host, and no guest of it */
	writer_bytes(out, mapping->build_id, length);
	writer_repeat(out, '\0', PERF_BUILD_ID_ROOM - length);
	writer_char(out, (char)length);
	writer_repeat(out, '\0', 3);
	if (strcmp(path, "[kernel]") == 0)
		writer_text(out, PERF_KERNEL_NAME);
	else if (!in_kernel || *path != '[' ||
	         !put_module_file(list, system->kernel_release, path + 1))
		writer_text(out, path);
	writer_char(out, '\0');
	record_end(out, start);
}
