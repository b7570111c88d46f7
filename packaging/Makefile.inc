# What an installation has besides the command, its plugins and the SDK.

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = packaging/tapline.pc

completiondir = $(datadir)/bash-completion/completions
completion_DATA = packaging/tapline
packaging/tapline: packaging/tapline.bash
	$(AM_V_GEN)$(MKDIR_P) packaging && cp '$(srcdir)/packaging/tapline.bash' $@
CLEANFILES += packaging/tapline

dist_man_MANS = packaging/tapline.1 packaging/tapline-agent.1
dist_doc_DATA = $(wildcard $(srcdir)/*.md $(srcdir)/docs/*.md)

EXTRA_DIST += debian docs packaging/tapline.bash
