/* SPDX-License-Identifier: MIT */
#include "symbolize/binaries.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "debug/debug.h"
#include "symbolize/reach.h"

#define MAX_DESCRIPTORS 256
#define PERF_BUILD_ID_LENGTH 20U

bool binary_has_build_id(const struct binary *binary, const unsigned char *id, uint32_t length)
{
	uint32_t common = MIN(length, binary->build_id_length);

	if (common == 0 || memcmp(id, binary->build_id, common) != 0)
		return false;
	for (uint32_t i = common; i < binary->build_id_length; i++)
		if (binary->build_id[i])
			return false;
	return length <= binary->build_id_length || common == PERF_BUILD_ID_LENGTH;
}

static void let_go(struct binaries *binaries, struct binary *binary)
{
	if (binary->descriptor < 0)
		return;
	close(binary->descriptor);
	binary->descriptor = -1;
	binaries->descriptors_held--;
}

void binaries_release(struct binaries *binaries)
{
	LIST_EACH (binary, &binaries->all) {
		let_go(binaries, *binary);
		if ((*binary)->debug)
			debug_close((*binary)->debug);
	}
	map_release(&binaries->by_identity);
	arena_release(&binaries->arena);
}

static enum binary_kind kind_of(const struct tapline_mapping *mapping, const char *path)
{
	if (mapping->record.context == TAPLINE_CONTEXT_KERNEL)
		return text_equal(path, "[kernel]") ? BINARY_KERNEL : BINARY_MODULE;
	if (text_equal(path, "[vdso]"))
		return BINARY_VDSO;
	if (text_equal(path, "[uprobes]"))
		return BINARY_TRAMPOLINES;
	return path[0] == '/' && path[1] != '/' ? BINARY_FILE : BINARY_ANONYMOUS;
}

static bool is_at_hand(const struct binary *binary, int32_t pid)
{
	char path[PATH_MAX + 64];
	struct stat ours, theirs;

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/root%s", pid, binary->path);
	return stat(binary->path, &ours) == 0 &&
	       (stat(path, &theirs) != 0 ||
	        (ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino));
}

static const struct system *system_of(const struct binaries *binaries)
{
	return target_system(binaries->options->target);
}

/* Opens what only the process leads to, while there still is one. */
static int hold(const struct binaries *binaries, const struct binary *binary,
                const struct tapline_mapping *mapping)
{
	struct region region = { .start = mapping->start, .end = mapping->start + mapping->length };
	int32_t pid = mapping->record.pid;

	if (!binaries->options->live || system_of(binaries)->is_remote ||
	    binaries->descriptors_held == MAX_DESCRIPTORS)
		return -1;
	if (binary->compat)
		return reach_memory(pid, &region);
	if (binary->kind != BINARY_FILE || is_at_hand(binary, pid))
		return -1;
	return reach_through(binary, pid, &region);
}

static struct binary describe(const struct binaries *binaries,
                              const struct tapline_mapping *mapping)
{
	struct binary binary = {
		.path = mapping->path ? mapping->path : "",
		.build_id = mapping->build_id,
		.build_id_length = mapping->build_id ? mapping->build_id_length : 0,
		.inode = mapping->inode,
		.descriptor = -1,
	};

	binary.kind = kind_of(mapping, binary.path);
	binary.compat = binary.kind == BINARY_VDSO && system_of(binaries)->word_size == 8 &&
	                mapping->start >> 32 == 0;
	if (binary.kind == BINARY_KERNEL) {
		binary.reference = mapping->reference;
		binary.reference_address = mapping->reference_address;
	} else if (binary.kind == BINARY_MODULE) {
		binary.reference_address = mapping->start;
	} else if (binary.kind == BINARY_ANONYMOUS) {
		binary = (struct binary){ .kind = BINARY_ANONYMOUS, .path = "", .descriptor = -1 };
	}
	return binary;
}

struct binary *binaries_note(struct binaries *binaries, const struct tapline_mapping *mapping)
{
	struct binary wanted = describe(binaries, mapping);
	uint64_t name = hash_bytes(wanted.path, strlen(wanted.path)) + wanted.compat;
	uint64_t version =
		wanted.reference_address +
		(wanted.build_id_length ? hash_bytes(wanted.build_id, wanted.build_id_length)
	                                : wanted.inode);
	struct binary *known = map_get(&binaries->by_identity, name, version);

	/* What was not found through one process may be found through the next. */
	if (known &&
	    (known->object || known->descriptor >= 0 || !(known->searched || known->compat)))
		return known;
	wanted.descriptor = hold(binaries, &wanted, mapping);
	if (known && wanted.descriptor < 0)
		return known;
	binaries->descriptors_held += wanted.descriptor >= 0;

	wanted.path = arena_string(&binaries->arena, wanted.path);
	wanted.reference = arena_string(&binaries->arena, wanted.reference);
	if (wanted.build_id_length)
		wanted.build_id =
			arena_copy(&binaries->arena, wanted.build_id, wanted.build_id_length);
	struct binary *binary = arena_copy(&binaries->arena, &wanted, sizeof(wanted));

	map_put(&binaries->by_identity, name, version, binary);
	LIST_ADD(&binaries->arena, &binaries->all, binary);
	return binary;
}

/* Without a build-id, a file can be trusted only on the machine that the records come from. */
static bool is_this_machine(const struct symbolizer_options *options)
{
	struct utsname own;

	return options->live ||
	       (uname(&own) == 0 && text_equal(own.nodename, options->system->host_name) &&
	        text_equal(own.release, options->system->kernel_release));
}

static struct object *if_same(const struct binaries *binaries, const struct binary *binary,
                              struct object *object)
{
	const struct tapline_object *found = object ? object_describe(object) : NULL;

	if (!found)
		return NULL;
	if (binary->build_id_length && found->build_id_length)
		return binary_has_build_id(binary, found->build_id, found->build_id_length) ? object
		                                                                            : NULL;
	return is_this_machine(binaries->options) ? object : NULL;
}

static struct object *by_build_id(const struct binaries *binaries, const struct binary *binary,
                                  enum tapline_object_kind kind, const char *name)
{
	if (!binary->build_id_length)
		return NULL;
	return target_by_build_id(binaries->options->target, kind, binary->build_id,
	                          binary->build_id_length, name);
}

/* A file can be rewritten, or built anew, and keep its inode's number. */
static bool is_newer_than_recording(const struct symbolizer_options *options, int descriptor)
{
	struct stat file, recording;

	if (!options->recording || stat(options->recording, &recording) != 0 ||
	    !S_ISREG(recording.st_mode) || fstat(descriptor, &file) != 0)
		return false;
	return file.st_ctim.tv_sec != recording.st_mtim.tv_sec
	               ? file.st_ctim.tv_sec > recording.st_mtim.tv_sec
	               : file.st_ctim.tv_nsec > recording.st_mtim.tv_nsec;
}

/* Closes the descriptor, which may be -1. */
static struct object *object_of(const struct binaries *binaries, const struct binary *binary,
                                int descriptor)
{
	struct tapline_error error;

	if (descriptor < 0)
		return NULL;
	bool changed = binary->kind == BINARY_FILE && !binary->build_id_length &&
	               is_newer_than_recording(binaries->options, descriptor);
	struct object *object = changed ? NULL
	                                : target_open_descriptor(binaries->options->target,
	                                                         descriptor, binary->path, &error);

	close(descriptor);
	return if_same(binaries, binary, object);
}

/* A process that has exited has most likely left a parent in its mount namespace. */
static int open_through_family(const struct binaries *binaries, const struct region *region,
                               const struct process *process)
{
	int descriptor = reach_through(region->binary, process->pid, region);

	for (unsigned steps = 0; descriptor < 0 && process && steps < 64; steps++) {
		descriptor = reach_through(region->binary, process->parent_pid, NULL);
		process = tasks_process(binaries->tasks, process->parent_pid);
	}
	return descriptor;
}

static struct object *find_copy(const struct binaries *binaries, const struct binary *binary)
{
	struct build_id id = { binary->build_id, binary->build_id_length };

	return id.length ? target_copied_program(binaries->options->target, binary->path, id)
	                 : NULL;
}

/* Only the other machine has the file itself; a copy may have had its code moved. */
static struct object *find_remote_file(const struct binaries *binaries, const struct binary *binary,
                                       const struct process *process)
{
	struct target *target = binaries->options->target;
	struct build_id id = { binary->build_id, binary->build_id_length };
	struct object *object = target_remote_program(target, binary->path, id, binary->inode);
	char path[PATH_MAX + 64];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/root%s", process ? process->pid : 0,
	         binary->path);
	if (!object && process)
		object = target_remote_program(target, path, id, binary->inode);
	if (!object)
		object = find_copy(binaries, binary);
	return object ? object
	              : by_build_id(binaries, binary, TAPLINE_OBJECT_PROGRAM, binary->path);
}

static struct object *find_program(const struct binaries *binaries, const struct region *region,
                                   const struct process *process)
{
	const struct binary *binary = region->binary;
	const struct system *system = system_of(binaries);
	bool live = binaries->options->live;
	struct object *object = NULL;

	if (system->is_remote && binary->kind == BINARY_FILE)
		return find_remote_file(binaries, binary, process);
	if (binary->descriptor >= 0)
		object = object_of(binaries, binary, dup(binary->descriptor));
	else if (binary->kind == BINARY_VDSO && !binary->compat)
		object = object_of(binaries, binary, system->open_file(system, VDSO_PATH));
	else if (binary->kind == BINARY_FILE)
		object = object_of(binaries, binary, reach_here(binary));
	if (!object && live && process && binary->kind == BINARY_FILE)
		object =
			object_of(binaries, binary, open_through_family(binaries, region, process));
	if (!object && binary->kind == BINARY_FILE)
		object = find_copy(binaries, binary);
	if (!object)
		object = by_build_id(binaries, binary, TAPLINE_OBJECT_PROGRAM, binary->path);
	if (!object && binary->kind == BINARY_FILE)
		object = object_of(binaries, binary, reach_anywhere(binary));
	return object;
}

/* That of -k, or else this machine's; NULL if it is not the one that was mapped. */
static struct object *find_usual_kernel(struct binaries *binaries, const struct binary *binary)
{
	const struct target_options *options = target_options(binaries->options->target);
	struct tapline_error error;
	struct object *kernel = target_kernel(binaries->options->target, &error);

	if (if_same(binaries, binary, kernel))
		return kernel;
	if (options->kernel_path && !kernel)
		report_warning(options->reporter, "%s", error.message);
	if (options->kernel_path && kernel)
		report_warning(
			options->reporter,
			"%s is not used: it is not the recorded kernel, whose build-id is %s",
			options->kernel_path,
			build_id_text(
				&binaries->arena,
				(struct build_id){ binary->build_id, binary->build_id_length }));
	return NULL;
}

static struct object *find_kernel(struct binaries *binaries, struct binary *binary)
{
	struct object *object = find_usual_kernel(binaries, binary);
	symbol_list symbols = { 0 };

	if (!object)
		object = by_build_id(binaries, binary, TAPLINE_OBJECT_KERNEL, "vmlinux");
	/* The symbol's two addresses tell how far the kernel was moved at boot. */
	if (object && binary->reference && binary->reference_address)
		object_find_symbols(object, binary->reference, false, &binaries->arena, &symbols);
	if (symbols.count != 1)
		return NULL;
	binary->bias = binary->reference_address - symbols.items->address;
	binary->biased_end = UINT64_MAX;
	return object;
}

static struct object *find_module(struct binaries *binaries, struct binary *binary)
{
	size_t length = strlen(binary->path);
	struct tapline_error error;
	uint64_t text;

	if (length < 3 || binary->path[0] != '[' || strchr(binary->path, '/'))
		return NULL;
	const char *name = arena_substring(&binaries->arena, binary->path + 1, length - 2);
	struct object *object = by_build_id(binaries, binary, TAPLINE_OBJECT_MODULE, name);

	if (!object)
		object = if_same(binaries, binary,
		                 target_module(binaries->options->target, name, &error));
	/* The kernel puts .text first. Where the other sections went, only it can tell. */
	if (object && object_section(object, ".text", &text, &length)) {
		binary->bias = binary->reference_address - text;
		binary->biased_end = binary->reference_address + length;
	}
	return object;
}

struct object *binaries_object(struct binaries *binaries, const struct region *region,
                               const struct process *process)
{
	struct binary *binary = region->binary;

	if (binary->searched)
		return binary->object;
	binary->searched = true;
	if (binary->kind == BINARY_KERNEL)
		binary->object = find_kernel(binaries, binary);
	else if (binary->kind == BINARY_MODULE)
		binary->object = find_module(binaries, binary);
	else if (binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO)
		binary->object = find_program(binaries, region, process);
	else
		return NULL;
	let_go(binaries, binary);
	if (!binary->object)
		report_detail(target_options(binaries->options->target)->reporter,
		              "frames in %s are left unnamed: that build of it was not found",
		              binary->path);
	return binary->object;
}

static bool address_in_program(const struct region *region, uint64_t offset, uint64_t *address)
{
	struct object *object = region->binary->object;

	if (!object_start_of_code_mapping(object, region->end - region->start, address))
		return object_address_of_file_offset(object, region->file_offset + offset, address);
	*address += offset;
	return true;
}

bool binaries_address(const struct binaries *binaries, const struct region *region,
                      uint64_t run_time, uint64_t *address)
{
	const struct binary *binary = region->binary;

	if (binary->kind != BINARY_KERNEL && binary->kind != BINARY_MODULE)
		return address_in_program(region, run_time - region->start, address);
	*address = run_time - binary->bias;
	return run_time < binary->biased_end ||
	       (binaries->options->live &&
	        object_address_of_run_time(binary->object, run_time, address));
}

struct debug *binaries_debug(struct binary *binary)
{
	struct tapline_error error;

	if (!binary->debug_searched && binary->object)
		binary->debug = debug_open(binary->object, &error);
	binary->debug_searched = true;
	return binary->debug;
}
