/* SPDX-License-Identifier: MIT */
#include "cli/terminal.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/signals.h"
#include "host/format.h"

enum { PROGRESS_DELAY = 400 * MILLISECOND, PROGRESS_PERIOD = 100 * MILLISECOND };

static void print_run(FILE *stream, const char *text, size_t length)
{
	size_t size = escape_text(text, length, NULL, 0) + 1;
	char *escaped = heap_alloc(size, 1);

	escape_text(text, length, escaped, size);
	fputs(escaped, stream);
	free(escaped);
}

static void print_indented(FILE *stream, const char *text, const char *indent)
{
	while (*text) {
		/* A doubled backslash would shift the caret under a probe. */
		size_t length = strcspn(text, "\n\t\\");

		print_run(stream, text, length);
		text += length;
		if (!*text)
			break;
		fputc(*text, stream);
		if (*text++ == '\n' && *text)
			fputs(indent, stream);
	}
}

void print_escaped(FILE *stream, const char *text)
{
	print_indented(stream, text, "");
}

static void print_line(const char *prefix, const char *text)
{
	fflush(stdout);
	fputs(prefix, stderr);
	print_indented(stderr, text, "  ");
	if (!text_ends_with(text, "\n"))
		fputc('\n', stderr);
}

static struct terminal *terminal_of(const struct reporter *reporter)
{
	return CONTAINER_OF(reporter, struct terminal, reporter);
}

void terminal_clear_progress(struct terminal *terminal)
{
	if (terminal->progress_shown) {
		fputs("\r\033[K", stderr);
		fflush(stderr);
	}
	terminal->progress_shown = false;
}

static void say(struct terminal *terminal, int verbosity, const char *prefix, const char *message)
{
	if (terminal->verbosity < verbosity)
		return;
	terminal_clear_progress(terminal);
	print_line(prefix, message);
}

static void show_warning(const struct reporter *reporter, const char *message)
{
	say(terminal_of(reporter), 0, "tapline: warning: ", message);
}

static void show_alert(const struct reporter *reporter, const char *message)
{
	say(terminal_of(reporter), INT_MIN, "tapline: warning: ", message);
}

static void show_detail(const struct reporter *reporter, const char *message)
{
	say(terminal_of(reporter), 1, "tapline: ", message);
}

static void show_progress(const struct reporter *reporter, const char *what, uint64_t done,
                          uint64_t total)
{
	struct terminal *terminal = terminal_of(reporter);

	if (!terminal->shows_progress || terminal->verbosity < 0)
		return;
	if (total && done >= total) {
		terminal_clear_progress(terminal);
		return;
	}
	uint64_t now = clock_now();

	if (now < terminal->next_progress)
		return;
	terminal->next_progress = now + PROGRESS_PERIOD;
	terminal->progress_shown = true;
	fputs("\r\033[Ktapline: ", stderr);
	print_escaped(stderr, what);
	if (total)
		fprintf(stderr, ": %.0f%%", 100.0 * (double)done / (double)total);
	else if (done)
		fprintf(stderr, ": %" PRIu64, done);
	fflush(stderr);
}

static bool is_interrupted(const struct reporter *reporter)
{
	(void)reporter;
	return signals_caught() != 0;
}

void terminal_init(struct terminal *terminal)
{
	*terminal = (struct terminal){
		.reporter = { .warn = show_warning,
		              .detail = show_detail,
		              .progress = show_progress,
		              .interrupted = is_interrupted,
		              .alert = show_alert },
		.shows_progress = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb"),
		.next_progress = clock_now() + PROGRESS_DELAY,
	};
}

int terminal_error(struct terminal *terminal, const struct tapline_error *error)
{
	terminal_clear_progress(terminal);
	print_line("tapline: ", error->message);
	if (*error->hint)
		print_line("  ", error->hint);
	return EXIT_FAILURE;
}

int terminal_usage(const char *command, const char *format, ...)
{
	struct arena arena = { 0 };
	va_list arguments;

	va_start(arguments, format);
	print_line("tapline: ", arena_vformat(&arena, format, arguments));
	va_end(arguments);
	fprintf(stderr, "  see 'tapline %s%s--help'\n", command ? command : "", command ? " " : "");
	arena_release(&arena);
	return EXIT_USAGE;
}

void terminal_note(struct terminal *terminal, const char *format, ...)
{
	struct arena arena = { 0 };
	va_list arguments;

	va_start(arguments, format);
	say(terminal, 0, "tapline: ", arena_vformat(&arena, format, arguments));
	va_end(arguments);
	arena_release(&arena);
}
