# It takes from libcore.a only files that need nothing but libc.
bin_PROGRAMS += tapline-agent
tapline_agent_CPPFLAGS = $(CORE_CPPFLAGS) $(install_places)
tapline_agent_LDADD = libcore.a

tapline_agent_SOURCES = core/agent/main.c core/agent/agent.h
tapline_agent_SOURCES += core/agent/backends.c
tapline_agent_SOURCES += core/agent/command.c
tapline_agent_SOURCES += core/agent/link.c
tapline_agent_SOURCES += core/agent/session.c
tapline_agent_SOURCES += core/agent/system.c
tapline_agent_SOURCES += core/agent/window.h
tapline_agent_SOURCES += core/cli/paths.c core/cli/signals.c
