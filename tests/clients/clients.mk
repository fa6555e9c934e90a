# `make test-clients`: real clients against real servers. docs/compatibility.md lists them.

# The same for every BUILD, as the tests look for it there.
NPM_FOLDER := build/npm

$(NPM_FOLDER)/installed.ok: tests/clients/package.json tests/clients/package-lock.json
	@echo "Installing the npm packages of the tests in $(@D)"
	@mkdir -p $(@D) && cp $^ $(@D)
	@cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

WEED := build/seaweedfs/bin/weed

$(WEED):
	@tools/conda-package seaweedfs weed build/seaweedfs

SYSLOG_NG := build/syslog-ng/unpacked.ok

$(SYSLOG_NG):
	@tools/unpack-package syslog-ng-core $(@D) && touch $@

.PHONY: test-clients
test-clients:
	@tools/packages install build sealed e2e clients guest
	@[ "$$(uname -m)" != x86_64 ] || tests/vm/kernel build/vm
	+@$(MAKE) --silent $(NPM_FOLDER)/installed.ok $(WEED) $(SYSLOG_NG)
	+@$(BUILD_QUIETLY)
	@echo "== Real clients, $(FLAVOUR)" && $(SEALED) /usr/bin/python3 -B -m pytest -q tests/clients $(PYTEST_FLAGS)
