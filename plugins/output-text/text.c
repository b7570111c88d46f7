/* SPDX-License-Identifier: MIT */
/* Events as aligned lines, in colour on a terminal. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "common/render.h"
#include "output-text/printer.h"

enum { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };
/* One long name should not push every other event's values off the screen. */
enum { WIDEST_NAME_COLUMN = 40 };
/* A serial console does not tell its own. */
enum { USUAL_SCREEN_WIDTH = 80 };

static int text_create(const struct tapline_host *host, void **instance,
                       struct tapline_error *error)
{
	struct printer *printer = render_allocate(sizeof(*printer), error);

	if (!printer)
		return -1;
	printer->host = host;
	*instance = printer;
	return 0;
}

static void text_destroy(void *instance)
{
	struct printer *printer = instance;

	writer_release(&printer->out);
	writer_release(&printer->task.text);
	memo_release(&printer->memo);
	free(printer);
}

static bool wants_colour(const struct tapline_host *host, int descriptor)
{
	uint64_t choice = host->option_number(host, "color");
	const char *refusal = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	if (choice != COLOR_AUTO)
		return choice == COLOR_ALWAYS;
	return isatty(descriptor) && !(refusal && *refusal) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

static size_t widest_name(const struct tapline_trace *trace)
{
	size_t widest = 0;

	for (uint32_t i = 0; i < trace->type_count; i++) {
		const struct tapline_event_type *type = trace->types[i];
		size_t width = strlen(type->name);

		if (shows_group(type))
			width += strlen(type->group) + 1;
		if (width > widest && width <= WIDEST_NAME_COLUMN)
			widest = width;
	}
	return widest;
}

static int text_begin(void *instance, const struct tapline_trace *trace,
                      struct tapline_error *error)
{
	struct printer *printer = instance;
	const struct tapline_host *host = printer->host;
	struct winsize screen = { 0 };

	(void)error;
	writer_open(&printer->out, trace);
	printer->trace = trace;
	if (ioctl(trace->descriptor, TIOCGWINSZ, &screen) == 0)
		printer->screen_width = screen.ws_col ? screen.ws_col : USUAL_SCREEN_WIDTH;
	printer->redraws = TAPLINE_HAS(trace, is_live) && trace->is_live && trace->interval &&
	                   printer->screen_width > 0;
	printer->screen_lines = printer->redraws ? screen.ws_row : 0;
	printer->colour = wants_colour(host, trace->descriptor);
	printer->shows_location = host->option_number(host, "location");
	printer->name_width = widest_name(trace);
	printer->clock = (enum clock_style)host->option_number(host, "time");
	if (printer->clock != CLOCK_STYLE_WALL)
		return 0;
	if (trace->system && trace->system->has_wall_clock) {
		printer->wall_clock_offset = trace->system->wall_clock_offset;
		tzset();
	} else {
		host->warn(host, "the recording has no wall clock, so times are as recorded");
		printer->clock = CLOCK_STYLE_MONOTONIC;
	}
	return 0;
}

static int text_record(void *instance, const struct tapline_record *record,
                       struct tapline_error *error)
{
	struct printer *printer = instance;

	if (record->kind == TAPLINE_RECORD_EVENT)
		print_event(printer, (const struct tapline_event *)record);
	else if (record->kind == TAPLINE_RECORD_TABLE)
		print_table(printer, (const struct tapline_table *)record);
	else if (record->kind == TAPLINE_RECORD_ORIGIN)
		print_answer(printer, (const struct tapline_origin *)record);
	else if (record->kind == TAPLINE_RECORD_LOST)
		print_loss(printer, (const struct tapline_lost *)record);
	return writer_commit(&printer->out, error);
}

static int text_flush(void *instance, struct tapline_error *error)
{
	return writer_flush(&((struct printer *)instance)->out, error);
}

static int text_end(void *instance, const struct tapline_totals *totals,
                    struct tapline_error *error)
{
	(void)totals;
	return text_flush(instance, error);
}

static const struct tapline_option *const options[] = {
	OUTPUT_CHOICE("color", "auto", "auto|always|never",
	              "auto: on a terminal, unless NO_COLOR is set"),
	OUTPUT_CHOICE("time", "monotonic", "monotonic|relative|wall",
	              "seconds since boot, seconds since the first event, or the time of day"),
	OUTPUT_OPTION(TAPLINE_OPTION_SWITCH, "location", "yes", "end each line with its site"),
	NULL,
};

static const struct tapline_output text_output = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_output, TAPLINE_PLUGIN_OUTPUT),
		.name = "text",
		.summary = "aligned lines for people",
		.options = options,
		.create = text_create,
		.destroy = text_destroy,
	},
	.needs = TAPLINE_TAKES_TABLES | TAPLINE_TAKES_ORIGINS,
	.extensions = ".txt|.log",
	.begin = text_begin,
	.record = text_record,
	.flush = text_flush,
	.end = text_end,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &text_output.plugin, NULL };

	return plugins;
}
