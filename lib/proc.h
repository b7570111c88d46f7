/* SPDX-License-Identifier: MIT */
/* This machine's processes, as /proc shows them. One that is gone has nothing to show. */
#ifndef LIB_PROC_H
#define LIB_PROC_H

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <tapline/record.h>

/* Reads the start of /proc/PID/FILE, and ends it with a NUL. Returns its length. */
size_t proc_read(int32_t pid, const char *file, char *text, size_t capacity);
/* The text after "KEY:" in /proc/PID/FILE. False if there is no such line. */
bool proc_read_key(int32_t pid, const char *file, const char *key, char *value, size_t capacity);
/* A number in /proc/TID/status, such as "PPid"; 0 if there is none. */
int32_t proc_status_number(int32_t tid, const char *key);

struct proc_name {
	char text[64]; /* empty if the thread is gone */
};

struct proc_name proc_name(int32_t tid);

/* The numbered entries of a folder. */
struct proc_ids {
	void *folder;
	int32_t id;
};

/* With pid 0 and no folder, the processes. Others are "task" and "fd". */
struct proc_ids proc_ids_open(int32_t pid, const char *folder);
bool proc_ids_next(struct proc_ids *ids);
void proc_ids_close(struct proc_ids *ids);

/* Declares `ids`, whose `id` is each number in turn. The loop may be left in any way. */
#define PROC_EACH(ids, pid, folder)                                                                \
	for (__attribute__((cleanup(proc_ids_close))) struct proc_ids ids =                        \
	             proc_ids_open(pid, folder);                                                   \
	     proc_ids_next(&ids);)

struct proc_maps {
	FILE *file;
	/* Its time is 0, and it has no build-id. A deleted file's path ends in " (deleted)". */
	struct tapline_mapping mapping;
	uint64_t device;
	bool is_code;
	char line[PATH_MAX + 128];
};

struct proc_maps proc_maps_open(int32_t pid);
bool proc_maps_next(struct proc_maps *maps);
void proc_maps_close(struct proc_maps *maps);

/* Declares `maps`, which describes each mapping in turn. The loop may be left in any way. */
#define PROC_EACH_MAPPING(maps, pid)                                                               \
	for (__attribute__((cleanup(proc_maps_close))) struct proc_maps maps =                     \
	             proc_maps_open(pid);                                                          \
	     proc_maps_next(&maps);)

struct proc_path {
	char text[80];
};

/* Leads to the mapped file while it is mapped, even if it has been deleted. */
struct proc_path proc_mapped_file(int32_t tid, uint64_t start, uint64_t length);

#endif
