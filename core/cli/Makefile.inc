bin_PROGRAMS += tapline
# The plugins used unless the configuration names others. The code knows none by name.
default_plugins = -DAUTO_CANDIDATES='"bpf","tracefs"' -DDEFAULT_DEFINER='"tracefs"' \
	-DDEFAULT_FORMAT='"text"' \
	-DDEFAULT_READER='"replay"'
tapline_CPPFLAGS = $(CORE_CPPFLAGS) $(default_plugins) $(install_places)
tapline_LDADD = $(CORE_LIBS)
tapline_DEPENDENCIES = libcore.a

tapline_SOURCES = core/cli/main.c
tapline_SOURCES += core/cli/backend.c core/cli/backend.h
tapline_SOURCES += core/cli/cli.c core/cli/cli.h
tapline_SOURCES += core/cli/graph.c
tapline_SOURCES += core/cli/connect.c
tapline_SOURCES += core/cli/keys.c core/cli/keys.h
tapline_SOURCES += core/cli/paths.c core/cli/paths.h
tapline_SOURCES += core/cli/plugins.c
tapline_SOURCES += core/cli/probe.c core/cli/probe.h
tapline_SOURCES += core/cli/probe-add.c
tapline_SOURCES += core/cli/probe-events.c
tapline_SOURCES += core/cli/probe-functions.c
tapline_SOURCES += core/cli/probe-layout.c
tapline_SOURCES += core/cli/probe-lines.c
tapline_SOURCES += core/cli/probe-names.c
tapline_SOURCES += core/cli/probe-variables.c
tapline_SOURCES += core/cli/signals.c core/cli/signals.h
tapline_SOURCES += core/cli/terminal.c core/cli/terminal.h

# trace, why and report
tapline_SOURCES += core/cli/execute.c
tapline_SOURCES += core/cli/exhaustion.c core/cli/exhaustion.h
tapline_SOURCES += core/cli/flags.c
tapline_SOURCES += core/cli/help.h
tapline_SOURCES += core/cli/report.c
tapline_SOURCES += core/cli/request.c core/cli/request.h
tapline_SOURCES += core/cli/summary.c
tapline_SOURCES += core/cli/trace.c
tapline_SOURCES += core/cli/why.c
