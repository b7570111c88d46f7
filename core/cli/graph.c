/* SPDX-License-Identifier: MIT */
/* tapline graph: the calls under a function. */
#include "cli/help.h"
#include "cli/request.h"

// clang-format off
static const char help[] =
	"Usage: tapline graph [OPTIONS] FUNCTION | SYSCALL [-- COMMAND...]\n"
	"For each call of FUNCTION, shows the calls made under it, nested, each with its call\n"
	"site, duration and result. Failures are marked. 'FUNCTION VALUE...' shows those values,\n"
	"not the parameters.\n"
	"\n"
	"Where the function is (by default, in the running kernel):\n"
	HELP_TARGET
	"\n"
	HELP_SCOPE
	"\n"
	"What to record:\n"
	"      --depth N           all calls down to this depth; FUNCTION's own is 0\n"
	"      --inside FUNCTION   look inside this function too; may be repeated\n"
	"      --where EXPR        only these outermost calls, such as 'duration_ns > 10ms'\n"
	HELP_STACKS
	"      --count N           end after N outermost calls\n"
	"      --duration TIME     end after a time such as 10s or 200ms\n"
	"      --dry-run           print the plan and arm nothing; needs no root\n"
	"\n"
	HELP_OUTPUT
	"\n"
	HELP_GENERAL
	"\n"
	"The exit status is 0, 1 for a failure, 2 for wrong usage, or else COMMAND's own.\n"
	"\n"
	"Examples:\n"
	"  tapline graph rmdir -- rmdir /etc\n"
	"  tapline graph --depth 2 --where 'duration_ns > 10ms' vfs_fsync_range\n"
	"  tapline graph -x ./app handle_request --format chrome -o app.json -- ./app\n"
	"  tapline graph -x ./app main -o time.svg -- ./app\n";
// clang-format on

int command_graph(int argc, char **argv)
{
	return request_run("graph", MODE_GRAPH, help, argc, argv);
}
