/* SPDX-License-Identifier: MIT */
/* From --ssh or --remote to a link with the agent. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/keys.h"

/* Leaves the agent time to remove its probes within a second. */
enum { DEFAULT_TIMEOUT = 750 * MILLISECOND, SHORTEST_TIMEOUT = 500 * MILLISECOND };

/* Words before the host are ssh's options. No word means anything to the shell. */
static const char *ssh_command(struct arena *arena, const char *words)
{
	const char *command = "ssh";
	char *rest = arena_string(arena, words);

	for (char *word; (word = strsep(&rest, " \t\n"));)
		for (const char *gap = " ", *part; *(word ?: "") && (part = strsep(&word, "'"));
		     gap = "\\'")
			command = arena_format(arena,
			                       strpbrk(part, "|&;<>()$`\\\"*?[#~{}!") ? "%s%s'%s'"
			                                                              : "%s%s%s",
			                       command, gap, part);
	return arena_format(arena, "%s tapline-agent", command);
}

static const struct setting *setting_of(struct cli *cli, const char *key)
{
	const struct setting *setting = config_find(&cli->config, "trace", key);

	return setting && *setting->value ? setting : NULL;
}

static int take_timeout(struct cli *cli, uint64_t *timeout, struct tapline_error *error)
{
	const struct setting *setting = setting_of(cli, "link_timeout");

	*timeout = DEFAULT_TIMEOUT;
	if (!setting || (parse_time_setting(&cli->arena, setting->value, timeout) &&
	                 *timeout >= SHORTEST_TIMEOUT))
		return 0;
	tapline_error_set(error, EINVAL, "%s: '%s' is no value for link_timeout", setting->origin,
	                  setting->value);
	return tapline_fail_hint(error, "give a time of at least 500ms, such as 10s");
}

int cli_connect(struct cli *cli, struct tapline_error *error)
{
	const struct setting *ssh = setting_of(cli, "ssh"), *other = setting_of(cli, "remote");
	uint64_t timeout;

	if (ssh && other && ssh->layer == other->layer)
		return tapline_fail(error, EINVAL, "%s: give ssh or remote, not both", ssh->origin);
	if (take_timeout(cli, &timeout, error) < 0)
		return -1;
	if (!ssh && !other)
		return 0;
	cli->remote = remote_connect(ssh && (!other || ssh->layer > other->layer)
	                                     ? ssh_command(&cli->arena, ssh->value)
	                                     : other->value,
	                             timeout, &cli->services, error);
	return cli->remote ? 0 : -1;
}
