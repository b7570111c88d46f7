/* SPDX-License-Identifier: MIT */
/* Saying how this distribution gives out missing debuginfo. */
#include "object/private.h"

#define PACKAGE_LISTS "/var/lib/dpkg/info/*.list"

#define ASK_A_SERVER "install debuginfod and set DEBUGINFOD_URLS, which sudo drops"

enum family { OTHER, DEBIAN, UBUNTU, FEDORA, SUSE, ARCH };

static enum family family_named(const char *name)
{
	static const char *const names[] = { [DEBIAN] = "debian",
		                             [UBUNTU] = "ubuntu",
		                             [FEDORA] = "fedora|rhel|centos",
		                             [SUSE] = "suse|opensuse*|sles",
		                             [ARCH] = "arch" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_matches_any(names[i], name))
			return (enum family)i;
	return OTHER;
}

/* ID names the distribution, and ID_LIKE those that it derives from, the nearest first. */
static enum family family_here(struct arena *arena)
{
	static const char *const keys[] = { "\nID=", "\nID_LIKE=" };
	const char *text = file_read(arena, "/etc/os-release", NULL);

	if (!text)
		text = file_read(arena, "/usr/lib/os-release", NULL);
	text = arena_format(arena, "\n%s", text ? text : "");
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const char *line = strstr(text, keys[i]);
		const char *value = line ? line + strlen(keys[i]) : "";
		char *rest = arena_substring(arena, value, strcspn(value, "\n"));

		for (const char *name; (name = strsep(&rest, " \"'"));)
			if (family_named(name) != OTHER)
				return family_named(name);
	}
	return OTHER;
}

static bool is_packaged(const char *path)
{
	static const char *const folders[] = { "/usr/", "/lib", "/bin/", "/sbin/", "/opt/" };

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (text_starts_with(path, folders[i]))
			return !text_starts_with(path, "/usr/local/");
	return false;
}

/* Lists are named PACKAGE.list or PACKAGE:ARCH.list, and may give /usr/lib as /lib. */
static const char *package_of(struct arena *arena, const char *path)
{
	const char *line = arena_format(arena, "\n%s\n", path);
	const char *short_line =
		text_starts_with(path, "/usr/") ? arena_format(arena, "\n%s\n", path + 4) : line;
	struct arena scratch = { 0 };
	string_list lists = { 0 };
	const char *package = NULL;

	path_expand(arena, PACKAGE_LISTS, &lists);
	for (size_t i = 0; !package && i < lists.count; i++) {
		const char *files = file_read(&scratch, lists.items[i], NULL);
		const char *name = path_last_component(lists.items[i]);

		if (files && (strstr(files, line) || strstr(files, short_line)))
			package = arena_substring(
				arena, name,
				MIN(strcspn(name, ":"), strlen(name) - strlen(".list")));
		arena_reset(&scratch);
	}
	arena_release(&scratch);
	return package;
}

/* NULL if no package has the file. */
static const char *deb_advice(struct arena *arena, const char *path, const char *archive)
{
	const char *package = package_of(arena, path);

	if (!package)
		return NULL;
	if (strcmp(package, "libc6") == 0)
		return "install the package libc6-dbg";
	return arena_format(arena,
	                    "install the package %s-dbgsym from the %s archive, or set "
	                    "DEBUGINFOD_URLS",
	                    package, archive);
}

static const char *program_advice(struct arena *arena, const char *path)
{
	switch (family_here(arena)) {
	case DEBIAN:
		return deb_advice(arena, path, "debian-debug");
	case UBUNTU:
		return deb_advice(arena, path, "ddebs");
	case FEDORA:
		return arena_format(arena,
		                    "run `dnf debuginfo-install $(rpm -qf %s)`, or set "
		                    "DEBUGINFOD_URLS",
		                    path);
	case SUSE:
		return arena_format(arena,
		                    "run `zypper --plus-content debug install $(rpm -qf --qf "
		                    "'%%{NAME}-debuginfo' %s)`, or set DEBUGINFOD_URLS",
		                    path);
	case ARCH:
		return ASK_A_SERVER;
	default:
		return "install its package's debuginfo, or set DEBUGINFOD_URLS";
	}
}

static const char *hint_for_program(struct arena *arena, const char *path)
{
	const char *advice = is_packaged(path) ? program_advice(arena, path) : NULL;

	return advice ? advice
	              : "build it with -g, or add the folder with its debuginfo to the "
	                "configuration";
}

const char *kernel_debuginfo_advice(struct arena *arena, const char *release)
{
	const char *dash = strrchr(release, '-');

	switch (family_here(arena)) {
	case DEBIAN:
		return arena_format(arena, "install the package linux-image-%s-dbg", release);
	case UBUNTU:
		return arena_format(
			arena, "install the package linux-image-%s-dbgsym from the ddebs archive",
			release);
	case FEDORA:
		return arena_format(arena, "run `dnf debuginfo-install kernel-%s`", release);
	case SUSE: /* The release ends with the flavour. */
		return arena_format(arena,
		                    "run `zypper --plus-content debug install kernel%s-debuginfo`",
		                    dash ? dash : "-default");
	case ARCH:
		return ASK_A_SERVER;
	default:
		return arena_format(arena, "install the debuginfo of kernel %s", release);
	}
}

static const char *make_hint(struct object *object)
{
	const struct tapline_object *description = &object->description;
	const char *release = object->target->machine.kernel_release;
	struct arena *arena = &object->arena;

	if (object->target->system->is_remote && description->kind == TAPLINE_OBJECT_KERNEL)
		return arena_format(arena, "give -k the vmlinux of the %s that runs on %s", release,
		                    object->target->machine.host_name);
	if (object->target->system->is_remote)
		return "give --sysroot a folder here that holds a copy with debuginfo";
	if (description->kind == TAPLINE_OBJECT_PROGRAM)
		return hint_for_program(arena, description->path);
	if (description->kind == TAPLINE_OBJECT_KERNEL && object->is_running)
		return arena_format(arena, "%s, or give -k VMLINUX",
		                    kernel_debuginfo_advice(arena, release));
	if (description->kind == TAPLINE_OBJECT_KERNEL)
		return "give -k the vmlinux of the kernel's debuginfo package, or build with "
		       "CONFIG_DEBUG_INFO";
	if (description->path && !strstr(description->path, release))
		return "give -m a copy of the module that has not been stripped";
	return arena_format(arena, "%s, or give -m a copy of the module that has not been stripped",
	                    kernel_debuginfo_advice(arena, release));
}

const char *object_debuginfo_hint(struct object *object)
{
	if (!object->debug_hint)
		object->debug_hint = make_hint(object);
	return object->debug_hint;
}
