/* SPDX-License-Identifier: MIT */
/* tapline runs as root, so it takes no code or settings from where any user could put them. */
#ifndef HOST_TRUST_H
#define HOST_TRUST_H

#include <tapline/error.h>

/*
 * Fails with EPERM if anyone may write to this file or folder, or replace it or a folder above it.
 * If it cannot be looked at, the code is that of stat().
 */
int trust_check(const char *path, struct tapline_error *error);

#endif
