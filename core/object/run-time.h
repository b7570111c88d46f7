/* SPDX-License-Identifier: MIT */
#ifndef OBJECT_RUN_TIME_H
#define OBJECT_RUN_TIME_H

#include <tapline/site.h>

/* Where an address of the kernel or a loaded module is now. 0 for a program, or if unknown. */
uint64_t object_run_time_address(const struct tapline_object *description, uint64_t address);

#endif
