if HAVE_BPF
plugin_PROGRAMS += plugins/backend-bpf.so
endif
plugins_backend_bpf_so_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(BPF_CFLAGS)
plugins_backend_bpf_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_backend_bpf_so_LDFLAGS = $(PLUGIN_LINK)
plugins_backend_bpf_so_LDADD = $(TRACEFS_LIBS) $(BPF_LIBS)
plugins_backend_bpf_so_SOURCES = plugins/backend-bpf/plugin.c
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/code.c plugins/backend-bpf/code.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/expressions.c plugins/backend-bpf/expressions.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/graph.c plugins/backend-bpf/graph.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/groups.c plugins/backend-bpf/groups.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/handlers.c plugins/backend-bpf/handlers.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/kernel.c plugins/backend-bpf/kernel.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/memory.c plugins/backend-bpf/memory.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/reads.c plugins/backend-bpf/reads.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/rows.c plugins/backend-bpf/rows.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/saved.c plugins/backend-bpf/saved.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/scope.c plugins/backend-bpf/scope.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/site.c plugins/backend-bpf/site.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/skips.c plugins/backend-bpf/skips.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/switcher.c plugins/backend-bpf/switcher.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/stacks.c plugins/backend-bpf/stacks.h
plugins_backend_bpf_so_SOURCES += plugins/backend-bpf/steps.h
