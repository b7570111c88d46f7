/* SPDX-License-Identifier: MIT */
/* The structures that cross the link, for wire_put() and wire_take(). */
#ifndef REMOTE_LAYOUTS_H
#define REMOTE_LAYOUTS_H

#include "remote/wire.h"

wire_layout_getter wire_backend, wire_request, wire_place, wire_capture, wire_event_type;
wire_layout_getter wire_totals, wire_system, wire_setting, wire_program_query, wire_program_file;

/* One of a kind that no backend sends is left out. */
void wire_put_record(struct wire_writer *writer, const struct tapline_record *record);
/* NULL after a fault. */
const struct tapline_record *wire_take_record(struct wire_reader *reader);

#endif
