/* SPDX-License-Identifier: MIT */
/* Lets the command link while there is no planner: tracepoints and replays need none. */
#include <errno.h>
#include <stdlib.h>

#include "stream/assembler.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

__attribute__((weak)) struct plan *plan_create(const struct plan_request *request,
                                               struct tapline_error *error)
{
	tapline_error_set(error, ENOSYS, "this build cannot plan probes");
	return NULL;
}

__attribute__((weak)) void plan_destroy(struct plan *plan)
{
	abort();
}

__attribute__((weak)) const struct tapline_event_type *const *plan_types(const struct plan *plan,
                                                                         uint32_t *count)
{
	abort();
}

__attribute__((weak)) const struct tapline_site *const *plan_sites(const struct plan *plan,
                                                                   uint32_t *count)
{
	abort();
}

__attribute__((weak)) void plan_refuse_site(struct plan *plan, uint32_t site, const char *reason)
{
	abort();
}

__attribute__((weak)) int plan_check_armed(struct plan *plan, struct tapline_error *error)
{
	abort();
}

__attribute__((weak)) const char *plan_explain(struct plan *plan)
{
	abort();
}

__attribute__((weak)) bool plan_is_complete(const struct plan *plan)
{
	abort();
}

__attribute__((weak)) bool plan_wants_mappings(const struct plan *plan)
{
	abort();
}

__attribute__((weak)) const struct tapline_event_type *plan_sole_type(const struct plan *plan,
                                                                      uint32_t site)
{
	abort();
}

__attribute__((weak)) bool plan_field_as_capture(const struct plan *plan, uint32_t site,
                                                 uint32_t field, struct tapline_condition *subject)
{
	abort();
}

__attribute__((weak)) void plan_set_condition(struct plan *plan, uint32_t site,
                                              const struct tapline_condition *condition)
{
	abort();
}

__attribute__((weak)) struct assembler *assembler_create(const struct plan *plan,
                                                         struct stacks *stacks,
                                                         event_handler handler, void *context)
{
	abort();
}

__attribute__((weak)) void assembler_destroy(struct assembler *assembler)
{
	abort();
}

__attribute__((weak)) void assembler_feed(struct assembler *assembler,
                                          const struct tapline_record *record)
{
	abort();
}

__attribute__((weak)) uint64_t assembler_unpaired(const struct assembler *assembler)
{
	abort();
}
