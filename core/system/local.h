/* SPDX-License-Identifier: MIT */
/* The members of `local_system`, for the files of this folder. */
#ifndef SYSTEM_LOCAL_H
#define SYSTEM_LOCAL_H

#include "system/system.h"

#define LOCAL(member) __typeof__(*local_system.member) local_##member

LOCAL(find_program);
LOCAL(find_consumers);
LOCAL(find_process);
LOCAL(name_thread);
LOCAL(describe_process);
LOCAL(find_command);
LOCAL(prepare_command);
LOCAL(release_command);
LOCAL(command_has_ended);
LOCAL(finish_command);

#endif
