/* SPDX-License-Identifier: MIT */
/* tapline why: which lines made this call fail. */
#include "cli/help.h"
#include "cli/request.h"

// clang-format off
static const char help[] =
	"Usage: tapline why [OPTIONS] FUNCTION [-- COMMAND...]\n"
	"For each call of FUNCTION that fails, shows its arguments, the error, and the source\n"
	"lines that it ran up to the test that sent it to the exit. Equal trails are counted,\n"
	"and shown when the trace ends. A call fails if it returns a negative errno, an error\n"
	"pointer, NULL or false. 'FUNCTION VALUE...' shows those values, not the parameters.\n"
	"\n"
	"Where the function is (by default, in the running kernel):\n"
	HELP_TARGET
	"\n"
	HELP_SCOPE
	"\n"
	"What to record:\n"
	"      --where EXPR        what counts as a failure, such as 'retval == -EACCES'\n"
	"      --whole-trail       show the lines after the deciding test too\n"
	HELP_STACKS
	"      --count N           end after N failures\n"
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
	"  tapline why -s /usr/src/linux vfs_fallocate -- fallocate -l 1 /dev/null\n"
	"  tapline why -x ./app parse_header --where 'retval != 0' -- ./app broken.dat\n";
// clang-format on

int command_why(int argc, char **argv)
{
	return request_run("why", MODE_WHY, help, argc, argv);
}
