/* SPDX-License-Identifier: MIT */
#include "syntax/cfg.h"

#include <string.h>

#include "base/errno-names.h"
#include "base/text.h"

enum { DEEPEST_NESTING = 300, MAX_STATEMENTS = 5000 };

struct goto_label {
	const char *name;
	size_t index;
};

/* A way from a statement to one that may be yet to come. */
struct link {
	struct statement *from;
	const size_t *to;
	const char *label; /* in place of `to` */
};

/* Where the jumps lead that are in a loop or a switch. */
struct enclosure {
	size_t *after, *again;
	struct statement *choice;
	bool *has_default;
};

struct drawing {
	struct arena *arena;
	const string_list *text;
	const struct source_body *definition;
	struct cfg *cfg;
	LIST_OF(struct goto_label) labels;
	LIST_OF(struct link) links;
	LIST_OF(const struct token *) variables; /* those in scope */
	unsigned depth;
	bool failed;
};

static struct token *draw_statement(struct drawing *drawing, struct span rest,
                                    struct enclosure around);

bool statement_has_line(const struct statement *statement, uint32_t line)
{
	return line >= statement->first_line && line <= statement->last_line;
}

bool statement_is_test(const struct statement *statement)
{
	return statement->kind == STATEMENT_TEST || statement->kind == STATEMENT_SWITCH;
}

bool statement_governs(const struct statement *test, const struct statement *inner)
{
	return inner->index > test->index && inner->index < test->end;
}

static size_t here(const struct drawing *drawing)
{
	return drawing->cfg->statements.count;
}

static size_t *new_place(struct drawing *drawing, size_t index)
{
	return arena_copy(drawing->arena, &index, sizeof(index));
}

static void link_to(struct drawing *drawing, struct statement *from, const size_t *to)
{
	drawing->failed |= !to;
	LIST_ADD(drawing->arena, &drawing->links, { from, .to = to });
}

/* As in `int a = 1, *b;`. A product is no statement, so `a * b;` declares too. */
static void declare(struct drawing *drawing, struct span text)
{
	if (text.end - text.first < 2 || !token_is_word(text.first) ||
	    !(token_is_word(text.first + 1) || token_is(text.first + 1, "*")))
		return;
	for (; text.first < text.end; text.first = span_find(text, ",") + 1) {
		struct token *after = span_find(text, "= , [ (");
		bool has_attribute = token_is(after, "(") && text_starts_with(after[-1].text, "__");
		struct token *name = after - (has_attribute ? 2 : 1);

		if (name >= text.first && token_is_word(name))
			LIST_ADD(drawing->arena, &drawing->variables, name);
	}
}

static void find_variables(const struct drawing *drawing, struct span text)
{
	for (struct token *token = text.first; token < text.end; token++)
		if (token_is_word(token) && !token_is(token - 1, ". -> :: struct union enum"))
			LIST_EACH (variable, &drawing->variables)
				if (*variable <= token && !strcmp((*variable)->text, token->text))
					token->variable = *variable;
}

/* `lines` is what a probe of the statement may be on; it is empty for one that is implied. */
static struct statement *add(struct drawing *drawing, enum statement_kind kind, struct span text,
                             struct span lines)
{
	struct statement *statement = ARENA_NEW(drawing->arena, struct statement);

	*statement = (struct statement){ kind, here(drawing), .text = text };
	if (lines.first < lines.end) {
		statement->first_line = lines.first->line;
		statement->last_line = lines.end[-1].line;
	}
	if (kind == STATEMENT_PLAIN)
		declare(drawing, text);
	find_variables(drawing, text);
	LIST_ADD(drawing->arena, &drawing->cfg->statements, statement);
	if (kind == STATEMENT_PLAIN || kind == STATEMENT_TEST)
		link_to(drawing, statement, new_place(drawing, here(drawing)));
	drawing->failed |= here(drawing) > MAX_STATEMENTS;
	return statement;
}

static void add_jump(struct drawing *drawing, const size_t *to)
{
	link_to(drawing, add(drawing, STATEMENT_JUMP, (struct span){ 0 }, (struct span){ 0 }), to);
}

static struct statement *add_test(struct drawing *drawing, struct span condition, struct span lines,
                                  const size_t *if_false)
{
	bool is_one_word = condition.first + 1 == condition.end;

	if (condition.first == condition.end ||
	    (is_one_word && token_is(condition.first, "1 true")))
		return add(drawing, STATEMENT_PLAIN, condition, lines);
	bool is_false = is_one_word && token_is(condition.first, "0 false");
	struct statement *test =
		add(drawing, is_false ? STATEMENT_JUMP : STATEMENT_TEST, condition, lines);

	link_to(drawing, test, if_false);
	return test;
}

/* `head` is a keyword and its brackets; `rest` follows it. */
static struct token *draw_if(struct drawing *drawing, struct span head, struct span rest,
                             struct enclosure around)
{
	size_t *otherwise = new_place(drawing, 0);
	struct statement *test = add_test(drawing, token_inside(head.first + 1), head, otherwise);

	rest.first = draw_statement(drawing, rest, around);
	*otherwise = here(drawing);
	if (rest.first < rest.end && token_is(rest.first, "else")) {
		size_t *after = new_place(drawing, 0);

		add_jump(drawing, after);
		*otherwise = here(drawing);
		rest.first++;
		rest.first = draw_statement(drawing, rest, around);
		*after = here(drawing);
	}
	test->end = here(drawing);
	return rest.first;
}

static struct token *draw_switch(struct drawing *drawing, struct span head, struct span rest,
                                 struct enclosure around)
{
	bool has_default = false;

	around.choice = add(drawing, STATEMENT_SWITCH, token_inside(head.first + 1), head);
	around.after = new_place(drawing, 0);
	around.has_default = &has_default;
	rest.first = draw_statement(drawing, rest, around);
	around.choice->end = *around.after = here(drawing);
	if (!has_default)
		link_to(drawing, around.choice, around.after);
	return rest.first;
}

static struct token *draw_loop(struct drawing *drawing, struct span head, struct span rest,
                               struct enclosure around)
{
	struct span condition = token_inside(head.first + 1);
	struct span step = { condition.end, condition.end };
	struct token *semicolon = span_find(condition, ";");
	bool has_parts = token_is(head.first, "for") && semicolon < condition.end;

	if (has_parts) {
		add(drawing, STATEMENT_PLAIN, (struct span){ condition.first, semicolon }, head);
		condition.first = semicolon + 1;
		condition.end = span_find(condition, ";");
		step.first = MIN(condition.end + 1, step.end);
	}
	around.after = new_place(drawing, 0);
	around.again = new_place(drawing, 0);
	struct statement *test = add_test(drawing, condition, head, around.after);

	test->is_loop_macro = !has_parts && !token_is(head.first, "while");
	rest.first = draw_statement(drawing, rest, around);
	*around.again = here(drawing);
	if (step.first < step.end)
		add(drawing, STATEMENT_PLAIN, step, head);
	add_jump(drawing, new_place(drawing, test->index));
	test->end = *around.after = here(drawing);
	return rest.first;
}

static struct token *draw_do(struct drawing *drawing, struct span rest, struct enclosure around)
{
	size_t *start = new_place(drawing, here(drawing));

	around.after = new_place(drawing, 0);
	around.again = new_place(drawing, 0);
	rest.first = draw_statement(drawing, rest, around);
	if (rest.first >= rest.end || !token_is(rest.first + 1, "(")) {
		drawing->failed = true;
		return rest.end;
	}
	struct span tail = { rest.first, token_skip(rest.first + 1) };

	*around.again = here(drawing);
	add_test(drawing, token_inside(tail.first + 1), tail, around.after);
	add_jump(drawing, start);
	*around.after = here(drawing);
	return MIN(tail.end + 1, rest.end);
}

/* A function cannot leave its caller, and a macro that does so at times must branch. */
static bool may_leave(const struct drawing *drawing, const struct statement *statement)
{
	struct token *name = statement->text.first;

	for (struct token *token = name; token < statement->text.end; token++)
		if (token_is(token, "return goto"))
			return true;
	if (name + 1 >= statement->text.end || token_skip(name + 1) != statement->text.end ||
	    !token_is(name + 1, "(") || macro_kind_of(drawing->text, name->text) == MACRO_STAYS)
		return false;
	if (token_is_macro(name))
		return true;
	for (uint32_t line = statement->first_line; line <= statement->last_line; line++)
		if (lines_include(&drawing->definition->branching_lines, line))
			return true;
	return false;
}

static bool names_an_error(struct span text)
{
	for (; text.first < text.end; text.first++)
		if (errno_number(text.first->text))
			return true;
	return false;
}

static struct token *draw_simple(struct drawing *drawing, struct span rest, struct enclosure around)
{
	struct span whole = { rest.first, span_find(rest, ";") };
	struct span operand = { MIN(whole.first + 1, whole.end), whole.end };

	if (token_is(whole.first, "return")) {
		add(drawing, STATEMENT_RETURN, operand, whole);
	} else if (token_is(whole.first, "goto")) {
		struct statement *jump = add(drawing, STATEMENT_GOTO, (struct span){ 0 }, whole);

		LIST_ADD(drawing->arena, &drawing->links, { jump, .label = operand.first->text });
	} else if (token_is(whole.first, "break")) {
		link_to(drawing, add(drawing, STATEMENT_GOTO, operand, whole), around.after);
	} else if (token_is(whole.first, "continue")) {
		link_to(drawing, add(drawing, STATEMENT_JUMP, operand, whole), around.again);
	} else {
		struct statement *statement = add(drawing, STATEMENT_PLAIN, whole, whole);

		statement->may_leave = may_leave(drawing, statement);
		statement->is_check =
			statement->may_leave &&
			(macro_kind_of(drawing->text, whole.first->text) == MACRO_JUMPS ||
		         names_an_error(whole));
	}
	return MIN(whole.end + 1, rest.end);
}

static struct token *pass_labels(struct drawing *drawing, struct span rest, struct enclosure around)
{
	while (rest.first < rest.end) {
		if (around.choice && token_is(rest.first, "case default")) {
			*around.has_default |= token_is(rest.first, "default");
			link_to(drawing, around.choice, new_place(drawing, here(drawing)));
		} else if (token_is_word(rest.first) && token_is(rest.first + 1, ":")) {
			LIST_ADD(drawing->arena, &drawing->labels,
			         { rest.first->text, here(drawing) });
		} else {
			break;
		}
		rest.first = MIN(span_find(rest, ":") + 1, rest.end);
	}
	return rest.first;
}

static struct token *draw_unlabelled(struct drawing *drawing, struct span rest,
                                     struct enclosure around)
{
	struct token *word = rest.first;

	if (token_is(word, "{")) {
		for (struct span block = token_inside(word); block.first < block.end;)
			block.first = draw_statement(drawing, block, around);
		return token_skip(word);
	}
	if (token_is(word, "do"))
		return draw_do(drawing, (struct span){ word + 1, rest.end }, around);
	if (token_is(word, "try"))
		return draw_statement(drawing, (struct span){ word + 1, rest.end }, around);
	if (!token_is_word(word) || !token_is(word + 1, "(") || token_is(word, "return"))
		return draw_simple(drawing, rest, around);
	struct span head = { word, token_skip(word + 1) };
	struct span body = { head.end, rest.end };

	if (token_is(word, "if"))
		return draw_if(drawing, head, body, around);
	if (token_is(word, "switch"))
		return draw_switch(drawing, head, body, around);
	if (token_is(word, "for while") || token_is(body.first, "{") || token_is_word(body.first))
		return draw_loop(drawing, head, body, around);
	return draw_simple(drawing, rest, around);
}

/* Returns the token after the first statement of `rest`. */
static struct token *draw_statement(struct drawing *drawing, struct span rest,
                                    struct enclosure around)
{
	size_t outer_variables = drawing->variables.count;

	rest.first = pass_labels(drawing, rest, around);
	drawing->failed |= drawing->depth == DEEPEST_NESTING;
	if (rest.first == rest.end || drawing->failed)
		return rest.end;
	drawing->depth++;
	struct token *end = draw_unlabelled(drawing, rest, around);

	drawing->depth--;
	if (token_is(rest.first, "{ for"))
		drawing->variables.count = outer_variables;
	return end;
}

static void connect(struct drawing *drawing)
{
	struct statement **statements = drawing->cfg->statements.items;

	LIST_EACH (link, &drawing->links) {
		LIST_EACH (label, &drawing->labels)
			if (text_equal(label->name, link->label))
				link->to = &label->index;
		drawing->failed |= !link->to;
		if (!link->to)
			return;
		LIST_ADD(drawing->arena, &link->from->next, statements[*link->to]);
		LIST_ADD(drawing->arena, &statements[*link->to]->previous, link->from);
	}
	LIST_EACH (label, &drawing->labels)
		statements[label->index]->is_labelled = true;
}

/* Not if the file was edited since, or if the code only wraps the body. */
static bool fits_the_code(struct span body, const struct source_body *definition)
{
	uint32_t last =
		definition->lines.count ? definition->lines.items[definition->lines.count - 1] : 0;

	return last >= body.first->line && last <= body.end[-1].line;
}

const struct cfg *cfg_parse(struct arena *arena, const string_list *text,
                            const struct source_body *definition)
{
	struct drawing drawing = { arena, text, definition, .cfg = ARENA_NEW(arena, struct cfg) };
	struct span whole = tokens_of_function(arena, text, definition);
	struct span body = { span_find(whole, "{"), whole.end };

	if (body.first == body.end || !fits_the_code(body, definition))
		return NULL;
	for (struct token *token = whole.first; token < body.first; token++)
		if (token_is_word(token) && token_is(token + 1, ", )"))
			LIST_ADD(arena, &drawing.variables, token);
	add(&drawing, STATEMENT_PLAIN, (struct span){ 0 }, (struct span){ 0 });
	draw_statement(&drawing, body, (struct enclosure){ 0 });
	add(&drawing, STATEMENT_RETURN, (struct span){ 0 }, (struct span){ 0 });
	connect(&drawing);
	drawing.cfg->body = body;
	return drawing.failed ? NULL : drawing.cfg;
}
