/* SPDX-License-Identifier: MIT */
/* tapline-agent: arms probes for a tapline on another machine. */
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/text.h"
#include "cli/paths.h"
#include "cli/signals.h"

enum { EXIT_USAGE = 2 };

static const char help[] =
	"Usage: tapline-agent [--plugin-path DIR]...\n"
	"Arms probes for a tapline on another machine, which has the debuginfo and the sources.\n"
	"It speaks only on its standard input and output, and is started from there:\n"
	"\n"
	"  tapline trace --ssh root@board -k vmlinux 'vfs_read count' -- cat /proc/version\n"
	"  tapline trace --remote 'adb shell tapline-agent' -k vmlinux vfs_read\n"
	"\n"
	"Options:\n"
	"      --plugin-path DIR  look for plugins in this folder first; give its whole path\n"
	"  -h, --help             show this help\n"
	"  -V, --version          show the version, and the protocol's\n";

/* Its thread of heartbeats may outlive main(). */
static struct agent agent;

/* The backends have seen to it that their probes do not outlive the process. */
void memory_exhausted(void)
{
	fputs("tapline-agent: out of memory\n", stderr);
	_exit(EXIT_FAILURE);
}

/* Returns -1 to go on, or the exit status. */
static int take_options(char **words)
{
	for (; *words; words++) {
		if (text_matches_any("-h|--help", *words))
			return fputs(help, stdout) < 0;
		if (text_matches_any("-V|--version", *words))
			return printf("tapline-agent " PACKAGE_VERSION ", protocol %d\n",
			              PROTOCOL_VERSION) < 0;
		if (!text_equal(*words, "--plugin-path") || !words[1] || *words[1] != '/') {
			fputs(help, stderr);
			return EXIT_USAGE;
		}
		LIST_ADD(&agent.arena, &agent.plugin_folders, *++words);
	}
	return -1;
}

/* Debian's package has a folder of its own, so that it can be installed with or without tapline. */
static void add_installed_folders(void)
{
	const char *shared = path_of_plugins(&agent.arena);
	const char *own = arena_format(&agent.arena, "%s-agent", shared);
	bool has_own = access(own, F_OK) == 0;

	if (has_own)
		LIST_ADD(&agent.arena, &agent.plugin_folders, own);
	if (!has_own || access(shared, F_OK) == 0)
		LIST_ADD(&agent.arena, &agent.plugin_folders, shared);
}

int main(int argc, char **argv)
{
	struct tapline_error error;
	int status = take_options(argv + (argc > 0));

	if (status >= 0)
		return status;
	add_installed_folders();
#ifdef M_ARENA_MAX
	/* Each thread's would take 64 MB of addresses. */
	mallopt(M_ARENA_MAX, 1);
#endif
	signals_obey();
	int result = host_link_open(&agent, &error);

	if (result == 0) {
		signals_catch();
		session_run(&agent);
	}
	host_link_close(&agent);
	if (result < 0)
		fprintf(stderr, "tapline-agent: %s\n%s%s%s", error.message, *error.hint ? "  " : "",
		        error.hint, *error.hint ? "\n" : "");
	return result < 0 ? EXIT_FAILURE : agent.status;
}
