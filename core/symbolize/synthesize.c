/* SPDX-License-Identifier: MIT */
#include "symbolize/synthesize.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <tapline/cursor.h>
#include <unistd.h>

#include "base/text.h"
#include "symbolize/reach.h"

struct build_id {
	unsigned char bytes[BUILD_ID_ROOM];
	uint32_t length;
};

struct scan {
	const struct tapline_sink *sink;
	bool mappings;
	struct arena arena;
	struct map build_ids; /* by device and inode */
};

/* Its time is 0, so that whatever has happened since the trace began comes after it. */
static struct tapline_record header(size_t size, enum tapline_record_kind kind, int32_t pid,
                                    int32_t tid)
{
	return (struct tapline_record){
		.size = (uint32_t)size,
		.kind = kind,
		.pid = pid,
		.tid = tid,
		.cpu = TAPLINE_NONE,
		.context = pid == TAPLINE_NONE ? TAPLINE_CONTEXT_KERNEL : TAPLINE_CONTEXT_USER,
	};
}

static size_t read_small_file(const char *path, void *buffer, size_t capacity)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);

	if (descriptor < 0)
		return 0;
	ssize_t length = read(descriptor, buffer, capacity);

	close(descriptor);
	return length < 0 ? 0 : (size_t)length;
}

bool read_comm(int32_t tid, char *comm, size_t capacity)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/comm", tid);
	size_t length = read_small_file(path, comm, capacity);

	comm[length ? length - 1 : 0] = '\0';
	return length > 0;
}

/* Only there is the second process the kernel's kthreadd. */
bool sees_all_tasks(void)
{
	char comm[16];

	return read_comm(2, comm, sizeof(comm)) && strcmp(comm, "kthreadd") == 0;
}

/* Splits a line at its spaces. The last field is all the rest. */
static bool split(char *line, char **fields, size_t count)
{
	line[strcspn(line, "\n")] = '\0';
	for (size_t i = 0; i + 1 < count; i++) {
		fields[i] = strsep(&line, " ");
		if (!line)
			return false;
		line += strspn(line, " ");
	}
	fields[count - 1] = line;
	return true;
}

static void add_build_id(struct scan *scan, const char *device, struct tapline_mapping *mapping)
{
	uint64_t key = hash_bytes(device, strlen(device));
	struct build_id *id = map_get(&scan->build_ids, key, mapping->inode);

	if (!id) {
		struct binary binary = { .path = mapping->path, .inode = mapping->inode };
		struct region region = { .start = mapping->start,
			                 .end = mapping->start + mapping->length };
		int descriptor = mapping->path[0] == '/'
		                         ? reach_through(&binary, mapping->record.pid, &region)
		                         : -1;

		if (descriptor < 0)
			return;
		id = ARENA_NEW(&scan->arena, struct build_id);
		id->length = file_build_id(descriptor, id->bytes);
		close(descriptor);
		map_put(&scan->build_ids, key, mapping->inode, id);
	}
	mapping->build_id = id->bytes;
	mapping->build_id_length = id->length;
}

static void scan_mappings(struct scan *scan, int32_t pid, int32_t tid)
{
	enum { RANGE, ACCESS, OFFSET, DEVICE, INODE, PATH, FIELD_COUNT };
	char line[PATH_MAX + 256];
	char *fields[FIELD_COUNT];

	snprintf(line, sizeof(line), "/proc/%" PRId32 "/maps", tid);
	FILE *maps = fopen(line, "re");

	while (maps && fgets(line, sizeof(line), maps)) {
		if (!split(line, fields, FIELD_COUNT) || !strchr(fields[ACCESS], 'x'))
			continue;
		char *end;
		struct tapline_mapping mapping = {
			.record = header(sizeof(mapping), TAPLINE_RECORD_MAPPING, pid, tid),
			.start = strtoull(fields[RANGE], &end, 16),
			.file_offset = strtoull(fields[OFFSET], NULL, 16),
			.inode = strtoull(fields[INODE], NULL, 10),
			.path = fields[PATH][0] ? fields[PATH] : "//anon",
		};

		mapping.length = strtoull(end + 1, NULL, 16) - mapping.start;
		add_build_id(scan, fields[DEVICE], &mapping);
		scan->sink->deliver(scan->sink, &mapping.record);
	}
	if (maps)
		fclose(maps);
}

/* The next process or thread in a folder of /proc; 0 at the end. */
static int32_t next_id(DIR *folder)
{
	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (isdigit((unsigned char)entry->d_name[0]))
			return (int32_t)strtol(entry->d_name, NULL, 10);
	return 0;
}

static void scan_process(struct scan *scan, int32_t pid)
{
	char path[64], name[64];
	int32_t last = 0;

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/task", pid);
	DIR *threads = opendir(path);

	for (int32_t tid; (tid = next_id(threads)); last = tid) {
		struct tapline_comm comm = {
			.record = header(sizeof(comm), TAPLINE_RECORD_COMM, pid, tid),
			.comm = name,
		};

		if (read_comm(tid, name, sizeof(name)))
			scan->sink->deliver(scan->sink, &comm.record);
	}
	if (threads)
		closedir(threads);
	/* The first thread shows no mappings once it has exited, though others may run on. */
	if (scan->mappings && last) {
		snprintf(path, sizeof(path), "/proc/%" PRId32 "/exe", pid);
		scan_mappings(scan, pid, readlink(path, name, sizeof(name)) < 0 ? last : pid);
	}
}

void synthesize_process(int32_t pid, bool mappings, const struct tapline_sink *sink)
{
	struct scan scan = { .sink = sink, .mappings = mappings };
	DIR *processes = pid == TAPLINE_NONE ? opendir("/proc") : NULL;

	if (pid != TAPLINE_NONE)
		scan_process(&scan, pid);
	while ((pid = next_id(processes)))
		scan_process(&scan, pid);
	if (processes)
		closedir(processes);
	map_release(&scan.build_ids);
	arena_release(&scan.arena);
}

/* 0 if it is not known. */
static uint64_t address_of(struct object *kernel, const char *name)
{
	struct arena arena = { 0 };
	symbol_list symbols = { 0 };

	object_find_symbols(kernel, name, false, &arena, &symbols);
	uint64_t address = symbols.count == 1 ? symbols.items->address : 0;

	arena_release(&arena);
	return address;
}

void synthesize_kernel(struct target *target, const struct tapline_sink *sink)
{
	struct tapline_place place = { .size = sizeof(place) };
	struct tapline_error error;
	struct object *kernel = target_kernel(target, &error);
	uint64_t first = kernel ? address_of(kernel, "_stext") : 0;

	if (!first || object_place(kernel, first, &place, &error) != 0 || !place.run_time_address)
		return;
	uint64_t start = place.run_time_address;
	/* Init code has been freed, but the first CPU's idle task was called from there. */
	uint64_t text_end = address_of(kernel, "_etext"),
		 init_end = address_of(kernel, "_einittext");
	uint64_t end = GREATER(text_end, init_end);

	if (end <= first)
		return;
	struct tapline_mapping mapping = {
		.record =
			header(sizeof(mapping), TAPLINE_RECORD_MAPPING, TAPLINE_NONE, TAPLINE_NONE),
		.start = start,
		.length = end - first,
		.path = "[kernel]",
		.build_id = object_describe(kernel)->build_id,
		.build_id_length = object_describe(kernel)->build_id_length,
		.reference = "_stext",
		.reference_address = start,
	};

	sink->deliver(sink, &mapping.record);
}

struct module {
	const char *name;
	uint64_t start, size;
};

static int compare_modules(const void *a, const void *b)
{
	return COMPARE(((const struct module *)a)->start, ((const struct module *)b)->start);
}

static void deliver_module(const struct module *module, const struct tapline_sink *sink)
{
	enum { NOTE_HEADER = 16 }; /* three words and "GNU" */
	unsigned char note[NOTE_HEADER + BUILD_ID_ROOM];
	char path[256];

	snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", module->name);
	size_t length = read_small_file(path, note, sizeof(note));

	snprintf(path, sizeof(path), "[%s]", module->name);
	struct tapline_mapping mapping = {
		.record =
			header(sizeof(mapping), TAPLINE_RECORD_MAPPING, TAPLINE_NONE, TAPLINE_NONE),
		.start = module->start,
		.length = module->size,
		.path = path,
		.build_id = note + NOTE_HEADER,
		.build_id_length = length > NOTE_HEADER ? (uint32_t)length - NOTE_HEADER : 0,
	};

	sink->deliver(sink, &mapping.record);
}

uint64_t synthesize_modules(uint64_t known, const struct tapline_sink *sink)
{
	enum { NAME, SIZE, USES, USERS, STATE, ADDRESS, FIELD_COUNT };
	FILE *file = fopen("/proc/modules", "re");
	LIST_OF(struct module) modules = { 0 };
	struct arena arena = { 0 };
	char *fields[FIELD_COUNT];
	char line[4096];
	uint64_t digest = 0;

	while (file && fgets(line, sizeof(line), file)) {
		if (!split(line, fields, FIELD_COUNT))
			continue;
		struct module module = { arena_string(&arena, fields[NAME]),
			                 strtoull(fields[ADDRESS], NULL, 16),
			                 strtoull(fields[SIZE], NULL, 10) };

		digest += hash_bytes(module.name, strlen(module.name)) * (module.start | 1);
		if (module.start)
			LIST_ADD(&arena, &modules, module);
	}
	if (file)
		fclose(file);

	/* Since Linux 6.4 the size counts data too, which lies elsewhere. */
	LIST_SORT(&modules, compare_modules);
	for (size_t i = 0; digest != known && i < modules.count; i++) {
		struct module *module = &modules.items[i];

		if (i + 1 < modules.count)
			module->size = LESSER(module->size, module[1].start - module->start);
		deliver_module(module, sink);
	}
	arena_release(&arena);
	return digest;
}
