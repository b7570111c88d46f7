/* SPDX-License-Identifier: MIT */
/* This machine's processes. */
#include <fcntl.h>
#include <unistd.h>

#include "base/map.h"
#include "system/local.h"

struct proc_scan {
	const struct tapline_sink *sink;
	struct arena arena;
	struct map build_ids; /* by device and inode */
};

int32_t local_find_process(const struct system *system, int32_t tid)
{
	int32_t pid = proc_status_number(tid, "Tgid");
	char state[2];

	(void)system;
	if (pid == getpid() || !proc_read_key(pid, "status", "State", state, sizeof(state)))
		return 0;
	/* A main thread that has left before the others is a zombie too. */
	return (*state != 'Z' && *state != 'X') || proc_status_number(pid, "Threads") > 1 ? pid : 0;
}

struct proc_name local_name_thread(const struct system *system, int32_t tid)
{
	(void)system;
	return proc_name(tid);
}

/* Without privilege, map_files is closed. Opening a device could have effects. */
static int open_mapped(struct arena *arena, const struct tapline_mapping *mapping)
{
	struct proc_path link =
		proc_mapped_file(mapping->record.tid, mapping->start, mapping->length);
	const char *path = link.text;
	struct stat status;

	if (stat(path, &status) != 0)
		path = arena_format(arena, "/proc/%d/root%s", mapping->record.tid, mapping->path);
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (path != link.text && status.st_ino != mapping->inode))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static void deliver_mapping(struct proc_scan *scan, struct tapline_mapping mapping, uint64_t device)
{
	struct build_id *id = map_get(&scan->build_ids, device, mapping.inode);
	int descriptor = id || !mapping.inode ? -1 : open_mapped(&scan->arena, &mapping);

	if (descriptor >= 0) {
		id = ARENA_NEW(&scan->arena, struct build_id);
		*id = elf_outline_read(&scan->arena, descriptor).build_id;
		close(descriptor);
		map_put(&scan->build_ids, device, mapping.inode, id);
	}
	mapping.build_id = id ? id->bytes : NULL;
	mapping.build_id_length = id ? (uint32_t)id->length : 0;
	scan->sink->deliver(scan->sink, &mapping.record);
}

static void scan_process(struct proc_scan *scan, int32_t pid, bool mappings)
{
	PROC_EACH (threads, pid, "task") {
		struct proc_name name = proc_name(threads.id);
		struct tapline_comm comm = { { sizeof(comm), TAPLINE_RECORD_COMM, 0, pid,
			                       threads.id, TAPLINE_NONE, TAPLINE_CONTEXT_USER },
			                     .comm = name.text };

		if (*name.text)
			scan->sink->deliver(scan->sink, &comm.record);
	}
	if (mappings)
		PROC_EACH_MAPPING (maps, pid)
			if (maps.is_code)
				deliver_mapping(scan, maps.mapping, maps.device);
}

void local_describe_process(const struct system *system, int32_t pid, bool mappings,
                            const struct tapline_sink *sink)
{
	struct proc_scan scan = { .sink = sink };

	(void)system;
	if (pid != TAPLINE_NONE)
		scan_process(&scan, pid, mappings);
	else
		PROC_EACH (processes, 0, NULL)
			scan_process(&scan, processes.id, mappings);
	map_release(&scan.build_ids);
	arena_release(&scan.arena);
}
