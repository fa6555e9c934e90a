# `make install`, `make install-service` and `make deb`. docs/deploy.md says what each puts where.

PREFIX ?= /usr/local
SCHEMA := $(DESTDIR)$(PREFIX)/share/keymoat/policy.schema.json
UNIT := $(DESTDIR)$(PREFIX)/lib/systemd/system/keymoat.service
SYSUSERS := $(DESTDIR)$(PREFIX)/lib/sysusers.d/keymoat.conf

# Keeps the administrator's file, where there is one.
configure = test -e "$(DESTDIR)/etc/$(2)" || install -D -m 644 deploy/systemd/$(1) "$(DESTDIR)/etc/$(2)"

.PHONY: install install-service uninstall deb
install: $(BUILD)/keymoat
	install -D -m 755 $< "$(DESTDIR)$(PREFIX)/bin/keymoat"
	install -D -m 644 deploy/policy.schema.json "$(SCHEMA)"

install-service: install
	install -D -m 644 deploy/systemd/keymoat.service "$(UNIT)"
	sed -i 's|=/usr/bin/keymoat |=$(PREFIX)/bin/keymoat |' "$(UNIT)"
	install -D -m 644 deploy/systemd/keymoat.sysusers "$(SYSUSERS)"
	install -d -m 700 "$(DESTDIR)/etc/keymoat/keys"
	$(call configure,policy.yaml,keymoat/policy.yaml)
	$(call configure,keymoat.logrotate,logrotate.d/keymoat)

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/keymoat" "$(SCHEMA)" "$(UNIT)" "$(SYSUSERS)"

deb:
	@tools/packages install build deb
	+@$(BUILD_QUIETLY)
	@rm -rf $(BUILD)/deb
	+@umask 022 && $(MAKE) --silent install-service PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/keymoat
	@deploy/debian/pack $(BUILD) $(if $(LLHTTP_OBJECTS),$(LLHTTP_SOURCES)/llhttp.c)
