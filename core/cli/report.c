/* SPDX-License-Identifier: MIT */
/* tapline report: replay a recording. */
#include "cli/help.h"
#include "cli/request.h"

// clang-format off
static const char help[] =
	"Usage: tapline report [OPTIONS] [[-i] FILE]\n"
	"Replays a recording of tapline's or of 'perf record' through any output.\n"
	"\n"
	"What to read:\n"
	"  -i, --input FILE        the recording (perf.data); - is standard input\n"
	"  -k, --vmlinux FILE      the recorded kernel's debuginfo, if it is not found by itself\n"
	"  -s, --source DIR        where the sources are\n"
	"      --sysroot DIR       copies of the recorded programs, libraries and modules\n"
	"      --where EXPR        only matching events, such as 'count > 4K && comm == \"d*\"'\n"
	"      --count N           end after N events\n"
	"      --duration TIME     end this long after the first event, such as 10s or 200ms\n"
	"  -g, --call-graph        warn if it has no stacks; any that it has are shown anyway\n"
	"      --stack none        leave its stacks out\n"
	"      --stack-depth N     unwind at most this many frames (255)\n"
	"\n"
	HELP_OUTPUT
	"\n"
	HELP_TABLES
	"\n"
	HELP_GENERAL
	"\n"
	"Examples:\n"
	"  tapline report\n"
	"  tapline report -i run.data --where 'retval < 0' -o errors.csv\n"
	"  tapline report -i run.data --weight size -o alloc.svg\n";
// clang-format on

int command_report(int argc, char **argv)
{
	return request_run("report", MODE_REPORT, help, argc, argv);
}
