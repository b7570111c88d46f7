/* SPDX-License-Identifier: MIT */
/* What the files of `tapline probe` share. Scripts parse its output, so the layouts are perf's. */
#ifndef CLI_PROBE_H
#define CLI_PROBE_H

#include "cli/cli.h"
#include "plan/persistent.h"
#include "plan/resolver.h"
#include "spec/filter.h"
#include "spec/spec.h"

/* What -x or -m named. Neither: the kernel. */
struct probe_target {
	const char *program, *module;
};

/* The value of one -a, -D, -L or -V, with the target that was in force. */
struct probe_request {
	const char *text;
	struct probe_target target;
	struct probe_spec spec;
};

struct probe_command {
	struct cli cli;
	int action; /* its short option */
	LIST_OF(struct probe_request) requests;
	string_list deletions;
	const char *filter;
	struct probe_target last_target;
	bool dry_run, force, externs, ranges, mangled;
	int max_probes;
	int namespace_pid;

	bool fails_silently;
	struct target *target;
	struct resolver resolver;
	struct plugin_instance *backend;
};

struct object *probe_open_object(struct probe_command *command, struct probe_target target,
                                 struct tapline_error *error);
/* Opens it on first use. Fails if it has no persistent definitions. */
const struct tapline_backend *probe_backend(struct probe_command *command,
                                            struct tapline_error *error);
/* A result, on standard output; and a message, on standard error unless -q was given. */
TAPLINE_PRINTF(2, 3) void probe_print(struct probe_command *command, const char *format, ...);
TAPLINE_PRINTF(2, 3) void probe_say(struct probe_command *command, const char *format, ...);

/* probe-layout.c */
const char *probe_point_text(struct arena *arena, const struct probe_point *point);
/* `place` may be NULL. */
const char *probe_event_line(struct arena *arena, const char *group, const char *event,
                             const char *point, const char *place, const string_list *arguments);
/* Each line once. */
void probe_print_sorted(struct probe_command *command, const char *indent, string_list *lines);

/* probe-names.c. A number other than 0 is appended to the event's name. */
const char *probe_group_name(struct arena *arena, const struct probe_spec *spec,
                             const struct persistent_site *site);
const char *probe_event_name(struct arena *arena, const struct probe_spec *spec,
                             const struct persistent_site *site, unsigned number);

/* probe-events.c: the definitions that exist, in a listing's order. Arguments are just names. */
typedef LIST_OF(struct tapline_listed) listed_list;
int probe_read_events(struct probe_command *command, listed_list *events,
                      struct tapline_error *error);
/* Those that -d names, each once. */
int probe_choose_deletions(struct probe_command *command, const listed_list *events,
                           listed_list *chosen, struct tapline_error *error);
int probe_delete_events(struct probe_command *command, const listed_list *chosen,
                        struct tapline_error *error);

/* The actions. */
int probe_add(struct probe_command *command, struct tapline_error *error);
int probe_show_definitions(struct probe_command *command, struct tapline_error *error);
int probe_delete(struct probe_command *command, struct tapline_error *error);
int probe_list(struct probe_command *command, struct tapline_error *error);
int probe_show_functions(struct probe_command *command, struct tapline_error *error);
int probe_show_lines(struct probe_command *command, struct tapline_error *error);
int probe_show_variables(struct probe_command *command, struct tapline_error *error);

#endif
