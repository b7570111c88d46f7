/* SPDX-License-Identifier: MIT */
#include "plan/persistent.h"

#include <errno.h>

#define TRY_TRACE "`tapline trace` is not bound by the kernel's probe syntax"

enum {
	LONGEST_FIELD_NAME = 32,
	QUICK_SITES = 1000,
	MAX_SYMBOLS_PER_SITE = 4, /* fragments, padding and init code have symbols, but no sites */
};

struct draft {
	const struct point *point;
	struct tapline_site site;
	struct tapline_place place;
	LIST_OF(const struct tapline_capture *) captures;
};

struct drafter {
	struct resolver *resolver;
	struct arena *arena;
	const struct probe_spec *spec;
	size_t max_sites;
	LIST_OF(struct draft *) drafts;
	string_list names; /* of the arguments so far */
	struct tapline_error *error;
};

static bool has_site_for(const struct drafter *builder, const struct point *point)
{
	for (size_t i = builder->drafts.count; i-- > 0;) {
		const struct point *other = builder->drafts.items[i]->point;

		if (other->pos.address != point->pos.address)
			break;
		if (text_equal(other->function, point->function) && other->exit == point->exit)
			return true;
	}
	return false;
}

static const char *add_draft(struct drafter *builder, const struct point *point)
{
	struct draft *draft = ARENA_NEW(builder->arena, struct draft);
	uint64_t address = point_site_address(point);
	const char *refusal = place_for_probe(builder->arena, point->pos.object, point->start,
	                                      address, &draft->place);

	if (refusal)
		return refusal;
	draft->point = point;
	draft->site = (struct tapline_site){
		.size = sizeof(draft->site),
		.flags = (point_takes_return_probe(point) ? TAPLINE_SITE_RETURN : 0) |
		         (address == point->start ? TAPLINE_SITE_FUNCTION_START : 0),
		.place = &draft->place,
		.semaphore_offset = point->marker ? point->marker->semaphore_offset : 0,
	};
	LIST_ADD(builder->arena, &builder->drafts, draft);
	return NULL;
}

static int refuse_as_too_many(struct drafter *builder, const char *count)
{
	tapline_error_set(builder->error, E2BIG, "'%.200s' has %s sites, and the limit is %zu",
	                  builder->spec->text, count, builder->max_sites);
	return tapline_fail_hint(builder->error,
	                         "raise it with --max-probes, narrow the probe with @FILE or "
	                         "--no-inlines, or use tapline trace");
}

/* Finding every copy for a glob such as '*' takes seconds, and its symbols tell at once. */
static int check_breadth(struct drafter *builder, struct object *object)
{
	const struct probe_point *point = &builder->spec->point;
	symbol_list symbols = { 0 };
	size_t functions = 0;

	if (!point->is_glob || point->file ||
	    (point->kind != POINT_ENTRY && point->kind != POINT_RETURN))
		return 0;
	object_find_symbols(object, point->function, true, builder->arena, &symbols);
	LIST_EACH (symbol, &symbols)
		functions += symbol->kind == SYMBOL_FUNCTION;
	if (functions / MAX_SYMBOLS_PER_SITE <= MAX(builder->max_sites, (size_t)QUICK_SITES))
		return 0;
	return refuse_as_too_many(builder, "thousands of");
}

/* A glob tends to take in some helper that is inlined everywhere, which must not fail the rest. */
static int keep_within_limit(struct drafter *builder)
{
	size_t count = builder->drafts.count;
	size_t kept = 0;

	if (count <= builder->max_sites)
		return 0;
	LIST_EACH (draft, &builder->drafts) {
		const struct instance *instance = (*draft)->point->pos.instance;

		if (!instance || !instance->caller)
			builder->drafts.items[kept++] = *draft;
	}
	if (!builder->spec->point.is_glob || kept == 0 || kept > builder->max_sites)
		return refuse_as_too_many(builder, arena_format(builder->arena, "%zu", count));
	builder->drafts.count = kept;
	report_warning(resolver_reporter(builder->resolver),
	               "left out the inlined copies of '%s', as with them it has %zu sites\n"
	               "--max-probes %zu takes them all",
	               builder->spec->text, count, count);
	return 0;
}

static int add_drafts(struct drafter *builder, const point_list *points)
{
	const struct reporter *reporter = resolver_reporter(builder->resolver);
	const char *refusal = NULL;
	size_t refused = 0;
	bool may_repeat = false;

	LIST_EACH (point, points) {
		const char *reason =
			has_site_for(builder, point) ? NULL : add_draft(builder, point);

		refused += reason != NULL;
		refusal = refusal ? refusal : reason;
	}
	if (builder->drafts.count == 0)
		return tapline_fail(builder->error, EINVAL, "%s cannot be probed: %s",
		                    point_symbol_text(builder->arena, points->items), refusal);
	if (keep_within_limit(builder) != 0)
		return -1;
	LIST_EACH (draft, &builder->drafts)
		may_repeat |= (*draft)->point->guards != NULL;
	if (refused > 0)
		report_warning(reporter, "left out %zu of the sites of '%s', such as: %s", refused,
		               builder->spec->text, refusal);
	if (may_repeat)
		report_warning(reporter,
		               "'%s' may fire more than once for one pass; `tapline trace` would "
		               "count it once",
		               builder->spec->text);
	return 0;
}

static struct lexical_scope scope_of(const struct draft *draft, struct tapline_error *error)
{
	struct lexical_scope scope = scope_of_point(draft->point, draft->point->is_return, error);

	scope.persistent = true;
	return scope;
}

static void keep(struct drafter *builder, struct draft *draft, struct tapline_capture capture,
                 const char *name)
{
	capture.name = name;
	LIST_ADD(builder->arena, &draft->captures,
	         arena_copy(builder->arena, &capture, sizeof(capture)));
}

static bool is_name_taken(const struct drafter *builder, const char *name)
{
	LIST_EACH (argument, &builder->spec->arguments)
		if (text_equal(argument->name, name))
			return true;
	return string_list_has(&builder->names, name);
}

static const char *claim_name(struct drafter *builder, const char *wanted)
{
	const char *name =
		wanted ? arena_format(builder->arena, "%.*s", LONGEST_FIELD_NAME, wanted) : NULL;

	for (unsigned number = 2; name && is_name_taken(builder, name); number++)
		name = arena_format(builder->arena, "%.*s_%u", LONGEST_FIELD_NAME - 4, wanted,
		                    number);
	if (name)
		LIST_ADD(builder->arena, &builder->names, name);
	return name;
}

static int capture_argument(const struct draft *draft, const struct argument_spec *argument,
                            struct tapline_capture *capture, struct tapline_error *error)
{
	const struct expression *expression = argument->expression;
	struct lexical_scope scope = scope_of(draft, error);
	struct lvalue lvalue;

	if (expression->kind == EXPRESSION_TEXT) {
		*capture = (struct tapline_capture){ sizeof(*capture), TAPLINE_STORE_TEXT,
			                             .text = expression->name };
		return 0;
	}
	scope.user = argument->user;
	if (lvalue_of_expression(&scope, expression, &lvalue) != 0)
		return -1;
	bool is_typed = expression->kind == EXPRESSION_NAME ||
	                (expression->operand && expression->kind != EXPRESSION_FETCH) ||
	                (expression->kind == EXPRESSION_ARGUMENT && draft->point->marker);

	/* The kernel gives $retval even where a function returns nothing. */
	if (expression->kind == EXPRESSION_RETVAL && type_size(lvalue.type) == 0)
		lvalue.type =
			type_integer(scope.pos.arena, position_arch(&scope.pos)->word_size, false);
	if (persistent_capture(&scope, &lvalue, &argument->type, is_typed, capture) == 0)
		return 0;
	const char *reason = arena_string(scope.pos.arena, error->message);
	bool is_inexpressible = error->code == ENOTSUP;

	tapline_error_set(error, error->code, "a persistent probe at %s cannot read %s: %s",
	                  point_symbol_text(scope.pos.arena, draft->point), argument->text, reason);
	return tapline_fail_hint(error, is_inexpressible
	                                        ? TRY_TRACE
	                                        : "-V lists what can be read at a point, and "
	                                          "`tapline trace` names the lines where this can");
}

/* Filters and scripts know perf's name for a variable with a type: path_string for path:string. */
static const char *default_name(struct arena *arena, const struct argument_spec *argument)
{
	const char *name = spec_source_name(argument->expression);

	if (argument->expression->kind != EXPRESSION_NAME || !argument->type.name)
		return name;
	return arena_format(arena, "%s_%s", name, argument->type.name);
}

static int add_argument(struct drafter *builder, const struct argument_spec *argument)
{
	const char *name = argument->name
	                           ? argument->name
	                           : claim_name(builder, default_name(builder->arena, argument));
	struct tapline_capture capture;
	struct tapline_error error;
	size_t lacking = 0;

	LIST_EACH (draft, &builder->drafts) {
		if (capture_argument(*draft, argument, &capture, &error) == 0)
			keep(builder, *draft, capture, name);
		else if (lacking++ == 0)
			*builder->error = error;
	}
	if (lacking == builder->drafts.count)
		return -1;
	if (lacking > 0)
		report_warning(
			resolver_reporter(builder->resolver),
			"%zu of %zu sites lack %s, and so make an event of their own: %s\n%s",
			lacking, builder->drafts.count, argument->text, builder->error->message,
			builder->error->hint);
	return 0;
}

static int add_variables(struct drafter *builder, bool only_parameters)
{
	string_list added = { 0 };
	string_list left_out = { 0 };
	int result = -1;

	LIST_EACH (draft, &builder->drafts) {
		struct lexical_scope scope = scope_of(*draft, builder->error);
		named_lvalue_list variables = { 0 };
		struct tapline_capture capture;

		if (lvalues_in_scope(&scope, only_parameters, &variables) == 0)
			result = 0;
		LIST_EACH (variable, &variables) {
			const char *name = arena_format(builder->arena, "%.*s", LONGEST_FIELD_NAME,
			                                variable->name);

			if (is_name_taken(builder, name))
				continue;
			bool is_had = persistent_capture(&scope, &variable->lvalue,
			                                 &(struct display_type){ 0 }, true,
			                                 &capture) == 0;
			string_list *list = is_had ? &added : &left_out;

			if (is_had)
				keep(builder, *draft, capture, name);
			if (!string_list_has(list, name))
				LIST_ADD(builder->arena, list, name);
		}
	}
	LIST_EACH (name, &added)
		LIST_ADD(builder->arena, &builder->names, *name);
	if (left_out.count > 0)
		report_warning(resolver_reporter(builder->resolver),
		               "left out where a persistent probe cannot read them: %s",
		               text_join(builder->arena, &left_out, ", "));
	return result;
}

static void add_marker_arguments(struct drafter *builder)
{
	size_t count = 0;

	LIST_EACH (draft, &builder->drafts)
		count = MAX(count, marker_argument_count((*draft)->point->marker));
	for (size_t number = 1; number <= count; number++) {
		struct expression expression = { EXPRESSION_ARGUMENT, .number = (int64_t)number };
		const char *text = arena_format(builder->arena, "$arg%zu", number);
		struct argument_spec argument = { text, text + 1, .expression = &expression };
		struct tapline_capture capture;

		LIST_EACH (draft, &builder->drafts) {
			if (number > marker_argument_count((*draft)->point->marker))
				continue;
			if (capture_argument(*draft, &argument, &capture, builder->error) == 0)
				keep(builder, *draft, capture, argument.name);
			else
				report_warning(resolver_reporter(builder->resolver), "%s",
				               builder->error->message);
		}
	}
}

static int add_arguments(struct drafter *builder)
{
	const struct probe_spec *spec = builder->spec;

	if (spec->point.kind == POINT_MARKER && spec->arguments.count == 0)
		add_marker_arguments(builder);
	LIST_EACH (argument, &spec->arguments) {
		enum expression_kind kind = argument->expression->kind;
		bool is_group = kind == EXPRESSION_PARAMS || kind == EXPRESSION_VARS;

		if ((is_group ? add_variables(builder, kind == EXPRESSION_PARAMS)
		              : add_argument(builder, argument)) != 0)
			return -1;
	}
	return 0;
}

static int fullest_first(const void *first, const void *second)
{
	const struct draft *a = *(const struct draft *const *)first;
	const struct draft *b = *(const struct draft *const *)second;
	int order = COMPARE(b->captures.count, a->captures.count);

	return order ? order : COMPARE(a->point, b->point);
}

int persistent_sites(struct resolver *resolver, struct object *object,
                     const struct probe_spec *spec, size_t max_sites, persistent_site_list *sites,
                     struct tapline_error *error)
{
	struct drafter builder = { resolver, &resolver->arena, spec, max_sites, .error = error };
	point_list points = { 0 };

	if (spec->point.kind == POINT_CALL || spec->point.kind == POINT_STEPS) {
		tapline_error_set(error, ENOTSUP, "%s cannot be a persistent probe",
		                  spec->point.kind == POINT_CALL ? "FUNC%call" : "FUNC:*");
		return tapline_fail_hint(error, "use `tapline trace`");
	}
	if (check_breadth(&builder, object) != 0 ||
	    points_find(resolver, object, &spec->point, &points, error) != 0)
		return -1;
	points_avoid_unsafe(resolver, &points);
	if (add_drafts(&builder, &points) != 0 || add_arguments(&builder) != 0)
		return -1;
	if (spec->point.kind == POINT_RETURN &&
	    object_describe(object)->kind != TAPLINE_OBJECT_PROGRAM &&
	    object_describe(object)->arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS)
		report_warning(resolver_reporter(resolver),
		               "on %s, recording a return probe with call chains (perf record -g) "
		               "can crash the kernel",
		               object_describe(object)->arch->plugin.name);
	LIST_SORT(&builder.drafts, fullest_first);
	LIST_EACH (each, &builder.drafts) {
		struct draft *draft = *each;
		const struct marker *marker = draft->point->marker;
		const char *function = marker ? marker->name : draft->point->function;

		draft->site.captures = draft->captures.items;
		draft->site.capture_count = (uint32_t)draft->captures.count;
		LIST_ADD(builder.arena, sites,
		         { &draft->site, function && *function ? function : NULL,
		           marker ? marker->provider : NULL });
	}
	return 0;
}
