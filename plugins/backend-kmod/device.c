/* SPDX-License-Identifier: MIT */
#include "backend-kmod/device.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "backend-kmod/load.h"

#define DEVICE "/dev/tapline"
#define DEVICE_NUMBER "/sys/class/misc/tapline/dev"

static bool is_absent(int code)
{
	return code == ENOENT || code == ENODEV || code == ENXIO;
}

static int explain_open(int code, struct tapline_error *error)
{
	tapline_error_set(error, code, "cannot open " DEVICE ": %s", strerror(code));
	if (is_absent(code))
		return tapline_fail_hint(
			error, "the module is loaded, but /dev lacks its node; run:\n"
			       "mknod -m 600 " DEVICE " c $(tr : ' ' <" DEVICE_NUMBER ")");
	if (code == EPERM && geteuid() == 0)
		return tapline_fail_hint(error,
		                         "it takes CAP_SYS_ADMIN outside any user namespace, "
		                         "and a kernel that is not locked down");
	if (code == EPERM || code == EACCES)
		return tapline_fail_hint(error, "run as root");
	return -1;
}

static int greet(int descriptor, uint32_t *cpu_count, struct tapline_error *error)
{
	struct kmod_greeting greeting = { .version = KMOD_VERSION };

	if (ioctl(descriptor, KMOD_GREET, &greeting) == 0) {
		*cpu_count = greeting.cpu_count;
		return 0;
	}
	if (errno != EPROTO)
		return tapline_fail(error, errno, DEVICE " is not tapline's device: %s",
		                    strerror(errno));
	tapline_error_set(error, EPROTO,
	                  "the loaded module speaks version %u of the interface, and this backend "
	                  "version %u",
	                  greeting.version, KMOD_VERSION);
	return tapline_fail_hint(error, "run `rmmod tapline`; if that does not help, install the "
	                                "module of tapline " PACKAGE_VERSION);
}

int device_open(const char *module_path, uint32_t *cpu_count, struct tapline_error *error)
{
	int descriptor = open(DEVICE, O_RDWR | O_CLOEXEC);

	if (descriptor < 0 && is_absent(errno)) {
		if (access(DEVICE_NUMBER, F_OK) != 0 && load_module(module_path, error))
			return -1;
		descriptor = open(DEVICE, O_RDWR | O_CLOEXEC);
	}
	if (descriptor < 0)
		return explain_open(errno, error);
	if (greet(descriptor, cpu_count, error)) {
		close(descriptor);
		return -1;
	}
	return descriptor;
}

static const char *kprobes_refusal_text(int code)
{
	switch (code) {
	case EINVAL:
		return "blacklisted, init code, or an instruction that the kernel cannot probe";
	case EILSEQ:
		return "not an instruction boundary";
	case ENOENT:
		return "init code, or a symbol that the kernel does not know";
	case EADDRNOTAVAIL:
		return "several symbols have its name";
	case EBUSY:
		return "something else has patched that code";
	default:
		return strerror(code);
	}
}

static const char *uprobes_refusal_text(int code)
{
	/* The kernel's own "not supported". */
	enum { ENOTSUPP = 524 };

	switch (code) {
	case ENOTSUPP:
	case ENOEXEC:
	case EINVAL:
		return "an instruction that the kernel's uprobes cannot step";
	case ENOSYS:
		return "this kernel has no uprobes";
	case ETXTBSY:
		return "the file is open for writing";
	default:
		return strerror(code);
	}
}

const char *device_refusal_text(const struct kmod_outcome *outcome)
{
	switch (outcome->refusal) {
	case KMOD_REFUSED_OWN_CODE:
		return "the tapline module does not probe itself";
	case KMOD_REFUSED_NOTRACE:
		return "notrace, noinstr or assembly code";
	case KMOD_REFUSED_TRAP_PATH:
		return "the kernel needs this code to handle a probe, and would hang";
	case KMOD_REFUSED_NO_SYMBOL:
		return kprobes_refusal_text(ENOENT);
	case KMOD_REFUSED_BY_UPROBES:
		return uprobes_refusal_text(outcome->error);
	case KMOD_REFUSED_OTHER_BUILD:
		return "the loaded module is another build than the one that was read";
	default:
		return kprobes_refusal_text(outcome->error);
	}
}
