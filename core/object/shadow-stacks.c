/* SPDX-License-Identifier: MIT */
/* Whether a program in scope may have the processor check its return addresses. */
#include <string.h>

#include "base/text.h"
#include "object/imports.h"
#include "object/private.h"

/* glibc turns them on only if its tunables ask for that. */
static bool asks_for_them(const char *setting)
{
	return text_matches_any("*GLIBC_TUNABLES=*[=,]SHSTK*|*GLIBC_TUNABLES=*_gcs=[1-9]*",
	                        setting);
}

static bool command_asks(struct target *target)
{
	size_t length = 0;
	const char *settings =
		target_read_kernel_file(target, &target->arena, "/proc/self/environ", &length);

	for (size_t at = 0; settings && at < length; at += strlen(settings + at) + 1)
		if (asks_for_them(settings + at))
			return true;
	for (char *const *word = target->options.command_words; word && *word; word++)
		if (asks_for_them(*word))
			return true;
	return false;
}

static bool file_has(struct target *target, const char *path, const char *text)
{
	const char *content = target_read_kernel_file(target, &target->arena, path, NULL);

	return content && strstr(content, text);
}

/* A program can also ask the kernel itself. That call cannot return, so no library wraps it. */
static bool code_asks(struct target *target)
{
	static const char asks[] = { '\xbf', 0x01, 0x50, 0, 0 }; /* mov $ARCH_SHSTK_ENABLE, %edi */
	object_list programs = target_traced_programs(target, &target->arena);

	LIST_EACH (program, &programs) {
		uint64_t address;
		size_t length;
		const unsigned char *code = object_section(*program, ".text", &address, &length);

		if (code && memmem(code, length, asks, sizeof(asks)))
			return true;
	}
	return false;
}

static bool find_out(struct target *target)
{
	const struct target_options *options = &target->options;
	bool is_possible = !options->offline && file_has(target, "/proc/cpuinfo", " user_shstk");

	/* Any program can come to be in the scope of the whole system. */
	if (!options->command && !options->pid_count)
		return is_possible;
	for (size_t i = 0; i < options->pid_count; i++)
		if (file_has(target,
		             arena_format(&target->arena, "/proc/%d/status", options->pids[i]),
		             "_Thread_features:\tshstk"))
			return true;
	return (options->command && command_asks(target)) || (is_possible && code_asks(target));
}

bool target_has_shadow_stacks(struct target *target)
{
	if (!target->knows_shadow_stacks)
		target->has_shadow_stacks = find_out(target);
	target->knows_shadow_stacks = true;
	return target->has_shadow_stacks;
}
