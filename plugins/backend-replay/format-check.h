/* SPDX-License-Identifier: MIT */
/* libtraceevent trusts the text of an event's format, and can crash on one that is damaged. */
#ifndef REPLAY_FORMAT_CHECK_H
#define REPLAY_FORMAT_CHECK_H

#include <tapline/cursor.h>

/* Whether all before the print format has the shape that the kernel gives it. */
bool format_is_well_formed(struct tapline_cursor text);

#endif
