# The protocol, which the agent speaks too.
libcore_a_SOURCES += core/remote/frames.c core/remote/frames.h
libcore_a_SOURCES += core/remote/layouts.c core/remote/layouts.h
libcore_a_SOURCES += core/remote/protocol.h
libcore_a_SOURCES += core/remote/wire.c core/remote/wire.h

# This machine's end.
if !AGENT_ONLY
libcore_a_SOURCES += core/remote/command.c
libcore_a_SOURCES += core/remote/deputy.c
libcore_a_SOURCES += core/remote/link.c core/remote/link.h
libcore_a_SOURCES += core/remote/proxy.c
libcore_a_SOURCES += core/remote/remote.h
libcore_a_SOURCES += core/remote/system.c
libcore_a_SOURCES += core/remote/transport.c core/remote/transport.h
endif
