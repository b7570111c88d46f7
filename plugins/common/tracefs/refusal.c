/* SPDX-License-Identifier: MIT */
#include "common/tracefs/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/tracefs/support.h"

/* The kernel's own "not supported", which leaks out of uprobes. */
#define KERNEL_ENOTSUPP 524
/* Enough of a command to know it again in the error log. */
#define COMMAND_START 100
#define LONGEST_MESSAGE 8192
#define NOTRACE_MARK "probe notrace function "

void refusals_begin(struct refusals *refusals, const struct tracefs *tracefs)
{
	*refusals = (struct refusals){ .tracefs = tracefs,
		                       .kernel_log = open("/dev/kmsg",
		                                          O_RDONLY | O_NONBLOCK | O_CLOEXEC) };
	if (refusals->kernel_log >= 0)
		lseek(refusals->kernel_log, 0, SEEK_END);
}

void refusals_end(struct refusals *refusals)
{
	if (refusals->kernel_log >= 0)
		close(refusals->kernel_log);
	free(refusals->blacklist);
}

static bool read_log(const struct refusals *refusals, char message[LONGEST_MESSAGE])
{
	ssize_t length = -1;

	/* EPIPE: older messages have been overwritten. */
	while (refusals->kernel_log >= 0 &&
	       (length = read(refusals->kernel_log, message, LONGEST_MESSAGE - 1)) < 0 &&
	       errno == EPIPE)
		continue;
	message[MAX(length, 0)] = '\0';
	return length > 0;
}

/* Only the kernel's log tells this cause from the others. */
static bool log_says_notrace(const struct refusals *refusals)
{
	char message[LONGEST_MESSAGE];
	bool found = false;

	while (read_log(refusals, message))
		found |= strstr(message, NOTRACE_MARK) != NULL;
	return found;
}

/* The message goes on with "EVENT on MODULE: -ERRNO". */
const char *refusal_at_loading(struct refusals *refusals, const char *group)
{
	char message[LONGEST_MESSAGE], mark[96];

	snprintf(mark, sizeof(mark), "Failed to re-register probe %s_", group);
	while (read_log(refusals, message)) {
		const char *function = strstr(message, NOTRACE_MARK);
		const char *event = strstr(message, mark);
		const char *module = event ? strstr(event, " on ") : NULL;
		const char *number = module ? strstr(module, ": -") : NULL;

		if (number) {
			int code = (int)strtol(number + strlen(": -"), NULL, 10);
			const char *cause = code == EILSEQ ? "not an instruction boundary"
			                    : code == EINVAL
			                            ? "blacklisted, or an instruction that "
			                              "the kernel patches or cannot step"
			                            : strerror(code);

			module += strlen(" on ");
			snprintf(refusals->reason, sizeof(refusals->reason),
			         "a site in the module %.*s is not armed, as the kernel refused it "
			         "when the module was loaded: %s%s",
			         (int)(number - module), module, refusals->notrace,
			         *refusals->notrace ? " is notrace" : cause);
		}
		function = function ? function + strlen(NOTRACE_MARK) : "";
		snprintf(refusals->notrace, sizeof(refusals->notrace), "%.*s",
		         (int)strcspn(function, " \n"), function);
		if (number)
			return refusals->reason;
	}
	return NULL;
}

/* Its lines start with "0xSTART-0xEND". */
static bool is_blacklisted(struct refusals *refusals, uint64_t address)
{
	if (!refusals->has_read_blacklist)
		refusals->blacklist =
			read_whole_file(AT_FDCWD, "/sys/kernel/debug/kprobes/blacklist", NULL);
	refusals->has_read_blacklist = true;
	for (char *line = refusals->blacklist; line && *line; line = strchr(line + 1, '\n')) {
		char *dash;
		uint64_t start = strtoull(line, &dash, 16);

		if (*dash == '-' && address >= start && address < strtoull(dash + 1, NULL, 16))
			return true;
	}
	return false;
}

/* An entry is "[TIME] WHO: error: MESSAGE", then "  Command: COMMAND". Others write there too. */
static bool find_logged_error(struct refusals *refusals, const char *command)
{
	static const char error_mark[] = "error: ", command_mark[] = "  Command: ";
	char *log = read_whole_file(refusals->tracefs->root, "error_log", NULL);
	const char *message = NULL;
	bool found = false;

	for (char *rest = log; rest;) {
		const char *line = strsep(&rest, "\n");

		if (line[0] == '[') {
			message = strstr(line, error_mark);
		} else if (message && strncmp(line, command_mark, strlen(command_mark)) == 0 &&
		           strncmp(line + strlen(command_mark), command,
		                   MIN(strlen(command), COMMAND_START)) == 0) {
			snprintf(refusals->reason, sizeof(refusals->reason), "the kernel says: %s",
			         message + strlen(error_mark));
			found = true;
		}
	}
	free(log);
	return found;
}

static const char *by_code(struct refusals *refusals, int code)
{
	snprintf(refusals->reason, sizeof(refusals->reason), "the kernel says: %s", strerror(code));
	return refusals->reason;
}

static const char *unprobeable_code(struct refusals *refusals, const struct tapline_place *place)
{
	bool is_notrace = log_says_notrace(refusals);

	if (is_blacklisted(refusals, place->run_time_address))
		return "blacklisted";
	if (is_notrace)
		return "notrace";
	if (place->address % MAX(place->object->arch->instruction_alignment, 1U) != 0)
		return "not an instruction boundary";
	if (!refusals->blacklist || place->run_time_address == 0)
		return "blacklisted, or an instruction that the kernel patches or cannot step";
	return "an instruction that the kernel patches or cannot step";
}

const char *refusal_of_definition(struct refusals *refusals, const struct tapline_place *place,
                                  const char *command, int code)
{
	bool in_kernel = place->object->kind != TAPLINE_OBJECT_PROGRAM;

	if (code == EILSEQ)
		return "not an instruction boundary";
	if (code == EPERM && in_kernel)
		return "forbidden by the kernel's lockdown";

	bool is_logged = find_logged_error(refusals, command);

	if (is_logged && !strstr(refusals->reason, "Failed to register"))
		return refusals->reason;
	if (in_kernel && code == EINVAL)
		return unprobeable_code(refusals, place);
	if (in_kernel && code == EBUSY)
		return "an instruction that the kernel patches or cannot step";
	return by_code(refusals, code);
}

const char *refusal_of_enabling(struct refusals *refusals, bool in_program, int code)
{
	if (in_program &&
	    (code == KERNEL_ENOTSUPP || code == EOPNOTSUPP || code == EINVAL || code == ENOEXEC))
		return "an instruction that the kernel's uprobes cannot step";
	return by_code(refusals, code);
}
