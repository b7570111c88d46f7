/* SPDX-License-Identifier: MIT */
/* What tapline and tapline-agent say to each other. docs/agent-protocol.md gives each body. */
#ifndef REMOTE_PROTOCOL_H
#define REMOTE_PROTOCOL_H

/* Raise it for any change after a release, other than a member added at the end of a structure. */
#define PROTOCOL_VERSION 1

/* Each side's first line is one of these, the protocol's version, and the program's. */
#define HOST_GREETING "tapline speaks protocol "
#define AGENT_GREETING "tapline-agent speaks protocol "
#define GREETING_REST "%d, version " PACKAGE_VERSION "\n"

enum message_kind {
	/* Both ways. A request is answered by one REPLY or FAILURE, the latest first. */
	MESSAGE_HEARTBEAT = 1,
	MESSAGE_REPLY = 2,
	MESSAGE_FAILURE = 3,

	/* Notices from the agent. */
	MESSAGE_FATAL = 8,
	MESSAGE_WARNING = 9,
	MESSAGE_ALERT = 10,
	MESSAGE_PROGRESS = 11,
	MESSAGE_RECORDS = 12,
	MESSAGE_OUTPUT = 13,
	MESSAGE_INPUT_TAKEN = 14,
	MESSAGE_ENDED = 15,

	/* Notices to the agent. */
	MESSAGE_INTERRUPT = 24,
	MESSAGE_HURRY = 25,
	MESSAGE_RECORDS_TAKEN = 26,
	MESSAGE_INPUT = 27,
	MESSAGE_OUTPUT_TAKEN = 28,
	MESSAGE_OUTPUT_CLOSED = 29,
	MESSAGE_SIGNAL = 30,

	/* Requests to the agent: about its system, */
	MESSAGE_HELLO = 40,
	FIRST_REQUEST = MESSAGE_HELLO,
	MESSAGE_NOW = 41,
	MESSAGE_FIND_PROGRAM = 42,
	MESSAGE_READ_FILE = 43,
	MESSAGE_READ_KERNEL_MEMORY = 44,
	MESSAGE_FIND_CONSUMERS = 45,
	MESSAGE_FIND_PROCESS = 46,
	MESSAGE_NAME_THREAD = 47,
	MESSAGE_DESCRIBE_PROCESS = 48,
	MESSAGE_READ_EVENT_FORMAT = 49,
	/* about the command, */
	MESSAGE_FIND_COMMAND = 56,
	MESSAGE_PREPARE_COMMAND = 57,
	MESSAGE_RELEASE_COMMAND = 58,
	MESSAGE_FINISH_COMMAND = 59,
	/* and for a backend. */
	MESSAGE_FIND_BACKEND = 64,
	MESSAGE_CREATE = 65,
	MESSAGE_DESTROY = 66,
	MESSAGE_CHECK_SYSTEM = 67,
	MESSAGE_CHECK_CAPTURE = 68,
	MESSAGE_SET_PROBES = 69,
	MESSAGE_START = 70,
	MESSAGE_STOP = 71,
	MESSAGE_COLLECT = 72,
	MESSAGE_COUNT = 73,

	/* The one request from the agent, while it arms. */
	MESSAGE_FIND_INLINED_CALLS = 96,
};

enum {
	HEARTBEAT_MILLISECONDS = 150,
	LARGEST_FILE_PIECE = 1 << 20,
	/* Of the command's input, at most this much is on its way. */
	INPUT_WINDOW = 256 << 10,
};

/* What each of the command's standard output and error is. */
enum stream_mode { STREAM_PIPE = 0, STREAM_TERMINAL = 1, STREAM_AS_ERROR = 2 };

/* Numbers differ among machines, so SIGNAL gives a position in this list. */
#define RELAYED_SIGNALS SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP, SIGCONT, SIGUSR1, SIGUSR2

#endif
