/* SPDX-License-Identifier: MIT */
/* The parts of --help that several subcommands have. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#define HELP_TARGET                                                                                \
	"  -x, --exec FILE         a program or library, by path or name\n"                        \
	"  -m, --module MODULE     a kernel module, by name or path\n"                             \
	"  -k, --vmlinux FILE      the kernel's debuginfo, if it is not found by itself\n"         \
	"  -s, --source DIR        where the sources are\n"                                        \
	"      --sysroot DIR       copies of another machine's programs, libraries and modules\n"  \
	"      --target-ns PID     find files as this process sees them\n"                         \
	"      --no-inlines        leave out inlined copies of functions\n"                        \
	"      --max-probes N      allow this many sites for one probe\n"

#define HELP_SCOPE                                                                                 \
	"Whom to trace (by default COMMAND and its children, or else everything):\n"               \
	"  -p, --pid PID[,PID...]  running processes, with their threads and later children\n"     \
	"  -a, --all               everything, while COMMAND runs\n"                               \
	"\n"                                                                                       \
	"Another machine, where COMMAND and -p then are (debuginfo and outputs stay here):\n"      \
	"      --ssh HOST          run tapline-agent there; ssh's options may come before HOST\n"  \
	"      --remote COMMAND    or through this, such as 'adb shell tapline-agent'\n"           \
	"      --link-timeout T    remove the probes there after this much silence (750ms)\n"

#define HELP_OUTPUT                                                                                \
	"Output:\n"                                                                                \
	"  -o, --output FILE       write there, in the format that its ending tells; may be\n"     \
	"                          repeated; - is standard output\n"                               \
	"      --format NAME       the format of the next -o ('tapline plugins' lists them)\n"     \
	"      --hist NAME         a histogram of this value, for each row or on standard error\n" \
	"      --weight NAME       weigh call graphs and histograms by this value, not by hits\n"

#define HELP_TABLES                                                                                \
	"Tables, in place of events:\n"                                                            \
	"      --by NAME[,NAME...] count events by these values, or by caller or stack\n"          \
	"      --sum NAME          add this value's sum, minimum and maximum; sort by the sum\n"   \
	"      --top N             only the first N rows\n"                                        \
	"      --interval TIME     a fresh table this often, such as 1s\n"

#define HELP_STACKS                                                                                \
	"  -g, --call-graph        record call stacks\n"                                           \
	"      --stack MODE        dwarf (the default with -g), fp (cheaper) or none\n"            \
	"      --stack-depth N     at most this many frames (255)\n"                               \
	"      --stack-size N      bytes of the user stack to copy for unwinding (16K)\n"

#define HELP_GENERAL                                                                               \
	"General:\n"                                                                               \
	"  -b, --backend NAME      the backend plugin to use\n"                                    \
	"  -c, --config FILE       read this INI file too\n"                                       \
	"      --set SECTION.KEY=VALUE  override one setting\n"                                    \
	"  -q, --quiet             tell only errors and losses\n"                                  \
	"  -v, --verbose           tell which files are used\n"                                    \
	"  -h, --help              show this help\n"

#endif
