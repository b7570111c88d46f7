/* SPDX-License-Identifier: MIT */
#include "base/errno-names.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

enum { FIRST_KERNEL_ERRNO = 512, LAST_NAMED_ERRNO = 600 };

const char *errno_name(uint64_t number)
{
	/* Results that the kernel passes around, and never shows to programs. */
	static const char *const internal[] = {
		"ERESTARTSYS",
		"ERESTARTNOINTR",
		"ERESTARTNOHAND",
		"ENOIOCTLCMD",
		"ERESTART_RESTARTBLOCK",
		"EPROBE_DEFER",
		"EOPENSTALE",
		"ENOPARAM",
		NULL,
		"EBADHANDLE",
		"ENOTSYNC",
		"EBADCOOKIE",
		"ENOTSUPP",
		"ETOOSMALL",
		"ESERVERFAULT",
		"EBADTYPE",
		"EJUKEBOX",
		"EIOCBQUEUED",
		"ERECALLCONFLICT",
		"ENOGRACE",
	};

	if (number - FIRST_KERNEL_ERRNO < COUNT_OF(internal))
		return internal[number - FIRST_KERNEL_ERRNO];
	return number > 0 && number <= LAST_ERROR_NUMBER ? strerrorname_np((int)number) : NULL;
}

int errno_number(const char *name)
{
	/* The C library gives each number just one of its names. */
	if (text_equal(name, "EWOULDBLOCK"))
		return EWOULDBLOCK;
	if (text_equal(name, "ENOTSUP"))
		return ENOTSUP;
	for (int number = 1; *name == 'E' && number <= LAST_NAMED_ERRNO; number++)
		if (text_equal(errno_name((uint64_t)number), name))
			return number;
	return 0;
}
