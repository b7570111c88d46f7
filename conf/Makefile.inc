EXTRA_DIST += conf/tapline.ini
system_config = $(DESTDIR)$(sysconfdir)/tapline.ini

# Neither installing nor uninstalling touches a file that the administrator has changed.
install-system-config:
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)'
	test -e '$(system_config)' || $(INSTALL_DATA) '$(srcdir)/conf/tapline.ini' '$(system_config)'

uninstall-system-config:
	! cmp -s '$(srcdir)/conf/tapline.ini' '$(system_config)' || rm '$(system_config)'

.PHONY: install-system-config uninstall-system-config
install-exec-local: install-system-config
uninstall-local: uninstall-system-config
