/* SPDX-License-Identifier: MIT */
#include "object/sysroot.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/text.h"

struct sysroot_file {
	const char *path;
	struct build_id id;
};

struct sysroot {
	struct arena arena;
	const char *path;
	const struct reporter *reporter;
	bool is_listed;
	LIST_OF(struct sysroot_file) files;
};

struct sysroot *sysroot_open(const char *path, const struct reporter *reporter,
                             struct tapline_error *error)
{
	struct sysroot *sysroot = heap_alloc(1, sizeof(*sysroot));

	sysroot->reporter = reporter;
	sysroot->path = path_resolve(&sysroot->arena, "", path);
	if (sysroot->path &&
	    file_is_same(sysroot->path, arena_format(&sysroot->arena, "%s/.", path))) {
		/* What is in this machine's own root is found anyway. */
		sysroot->is_listed = text_equal(sysroot->path, "/");
		sysroot->path = sysroot->is_listed ? "" : sysroot->path;
		return sysroot;
	}
	tapline_error_set(error, ENOENT, "the sysroot %s is no folder", path);
	sysroot_close(sysroot);
	return NULL;
}

void sysroot_close(struct sysroot *sysroot)
{
	if (sysroot)
		arena_release(&sysroot->arena);
	free(sysroot);
}

const char *sysroot_path(const struct sysroot *sysroot)
{
	return sysroot ? sysroot->path : "";
}

static void add_file(struct sysroot *sysroot, const char *path)
{
	struct arena scratch = { 0 };
	struct build_id id = elf_outline_of(&scratch, path).build_id;

	if (id.length)
		LIST_ADD(&sysroot->arena, &sysroot->files,
		         { arena_string(&sysroot->arena, path),
		           { arena_copy(&sysroot->arena, id.bytes, id.length), id.length } });
	arena_release(&scratch);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A root that is in use has /proc and /sys mounted, so this keeps to one file system. */
static void list_files(struct sysroot *sysroot)
{
	static const char what[] = "files looked at in the sysroot";
	char *const folders[] = { (char *)sysroot->path, NULL };
	FTS *walk = sysroot->is_listed
	                    ? NULL
	                    : fts_open(folders, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, by_name);
	uint64_t count = 0;

	sysroot->is_listed = true;
	if (!walk)
		return;
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_F)
			add_file(sysroot, entry->fts_path);
		report_progress(sysroot->reporter, what, ++count, 0);
	}
	report_progress(sysroot->reporter, what, count, count);
	fts_close(walk);
}

void sysroot_find_build(struct sysroot *sysroot, struct build_id id, struct arena *arena,
                        string_list *paths)
{
	if (!sysroot || id.length == 0)
		return;
	list_files(sysroot);
	LIST_EACH (file, &sysroot->files)
		if (build_id_equal(file->id, id))
			LIST_ADD(arena, paths, file->path);
}

const char *sysroot_find_name(struct sysroot *sysroot, const char *name)
{
	if (!sysroot)
		return NULL;
	list_files(sysroot);
	LIST_EACH (file, &sysroot->files)
		if (text_equal(path_last_component(file->path), name))
			return file->path;
	return NULL;
}
