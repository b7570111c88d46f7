/* SPDX-License-Identifier: MIT */
/* tapline trace: arm, stream, clean up. */
#include "cli/help.h"
#include "cli/request.h"

// clang-format off
static const char help[] =
	"Usage: tapline trace [OPTIONS] PROBE... [-- COMMAND...]\n"
	"Arms the probes, prints their events, and removes them again.\n"
	"\n"
	"A PROBE is one word, so quote it: '[[GROUP:]EVENT=]POINT [[NAME=]VALUE[:TYPE]...]'\n"
	"  POINT  FUNC, FUNC:LINE, FUNC+OFFSET, FUNC;PATTERN, FILE:LINE, FILE;PATTERN,\n"
	"         FUNC%return, FUNC%call (arguments, result and time), FUNC:* (every line)\n"
	"  VALUE  a C expression such as file->f_flags; $params, $vars, $retval, $comm, %REG\n"
	"\n"
	"Where the probes are (by default, in the running kernel):\n"
	HELP_TARGET
	"      --kernel            the kernel again: of several -x, -m and --kernel, each is\n"
	"                          for the probes after it\n"
	"\n"
	HELP_SCOPE
	"\n"
	"What to record:\n"
	"  -e, --event GROUP:EVENT a static tracepoint too; globs are allowed\n"
	"      --use NAME          the probe [probe.NAME] of an INI file; without this, all\n"
	"                          that -c FILE holds\n"
	HELP_STACKS
	"      --where EXPR        only matching events, such as 'count > 4K && comm == \"d*\"'\n"
	"      --count N           end after N events\n"
	"      --duration TIME     end after a time such as 10s or 200ms\n"
	"      --dry-run           print the plan and arm nothing; needs no root\n"
	"\n"
	HELP_OUTPUT
	"\n"
	HELP_TABLES
	"\n"
	HELP_GENERAL
	"\n"
	"The exit status is 0, 1 for a failure, 2 for wrong usage, or else COMMAND's own.\n"
	"\n"
	"Examples:\n"
	"  tapline trace 'vfs_read count name=file->f_path.dentry->d_name.name:string' -- ls\n"
	"  tapline trace -x ./app 'work n job->id' -o - -o hits.csv -- ./app\n"
	"  tapline trace 'vfs_read%call count' --where 'duration_ns > 1ms' --hist duration_ns\n"
	"  tapline trace vfs_read%call --by comm --sum retval --top 10 --interval 1s\n"
	"  tapline trace -g 'kmalloc size' --weight size --duration 5s -o alloc.svg\n"
	"  tapline trace 'vfs_write count' -x libc 'write%return $retval' -x ./app work -p 1234\n";
// clang-format on

int command_trace(int argc, char **argv)
{
	return request_run("trace", MODE_TRACE, help, argc, argv);
}
