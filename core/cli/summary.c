/* SPDX-License-Identifier: MIT */
/* The closing summary. A loss is told even with -q. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/request.h"

static const char *misses(struct arena *arena, const struct tapline_totals *totals, uint64_t count,
                          const char *noun)
{
	return arena_format(arena, "%s%s", count && totals->misses_are_bounds ? "at most " : "",
	                    text_counted(arena, count, noun));
}

static const char *list_counts(struct arena *arena, const struct run_outcome *outcome)
{
	const struct tapline_totals *totals = &outcome->totals;
	string_list parts = { 0 };

	LIST_ADD(arena, &parts,
	         outcome->summary.counts ? outcome->summary.counts
	                                 : text_counted(arena, totals->events, "hit"));
	LIST_ADD(arena, &parts, arena_format(arena, "%" PRIu64 " lost", totals->lost));
	LIST_ADD(arena, &parts, misses(arena, totals, totals->missed_returns, "missed return"));
	if (totals->missed_hits)
		LIST_ADD(arena, &parts, misses(arena, totals, totals->missed_hits, "missed hit"));
	if (totals->unpaired_returns)
		LIST_ADD(arena, &parts,
		         text_counted(arena, totals->unpaired_returns, "unpaired return"));
	if (totals->untraced)
		LIST_ADD(arena, &parts, text_counted(arena, totals->untraced, "untraced run"));
	if (totals->task_gaps)
		LIST_ADD(arena, &parts, text_counted(arena, totals->task_gaps, "task gap"));
	return text_join(arena, &parts, ", ");
}

static void warn_of_gaps(struct cli *cli, const struct run_request *request,
                         const struct run_outcome *outcome)
{
	const struct reporter *reporter = &cli->terminal.reporter;
	struct arena *arena = &cli->arena;

	if (outcome->totals.cut && request->recording && !outcome->exhausted)
		report_warning(reporter, "%s was cut short; every whole event in it was read",
		               request->recording);
	else if (outcome->totals.cut)
		report_warning(reporter,
		               "the trace was cut short; its last events are not counted");
	if (outcome->totals.lost && !request->recording)
		report_warning(
			reporter,
			"events came faster than they could be written\n"
			"narrow the trace with --where or -p, write to a file, or enlarge the "
			"buffers of [backend.%s] (see 'tapline plugins')",
			request->backend->plugin.name);
	if (outcome->totals.task_gaps && request->recording)
		report_warning(
			reporter,
			"%s lacks some news of processes, so some names and frames are unknown",
			request->recording);
	if (outcome->undecided)
		report_warning(reporter, "--where left out %s, in which a value could not be read",
		               text_counted(arena, outcome->undecided, "event"));
	if (outcome->late)
		report_warning(reporter, "%s came too late to be put in order of time",
		               text_counted(arena, outcome->late, "event"));
	if (outcome->malformed)
		report_warning(reporter,
		               "dropped %s of the backend's that named no known site or type",
		               text_counted(arena, outcome->malformed, "sample"));
}

void summary_print(struct cli *cli, const struct run_request *request,
                   const struct run_outcome *outcome)
{
	const struct tapline_totals *totals = &outcome->totals;
	struct terminal *terminal = &cli->terminal;

	terminal_clear_progress(terminal);
	if (outcome->summary.text)
		fputs(outcome->summary.text, stderr);
	LIST_EACH (note, &outcome->summary.notes)
		terminal_note(terminal, "%s", *note);
	if (totals->lost || totals->missed_returns || totals->missed_hits || totals->cut ||
	    totals->untraced || totals->task_gaps || outcome->malformed)
		terminal->verbosity = MAX(terminal->verbosity, 0);
	if (outcome->untraced && *outcome->untraced)
		terminal_note(terminal, "not traced, as they carry the output: %s",
		              outcome->untraced);
	warn_of_gaps(cli, request, outcome);
	terminal_note(terminal, "%s", list_counts(&cli->arena, outcome));
}
