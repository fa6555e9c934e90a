# `make test`, and the programs that it builds.

# tests/unit/FOLDER/NAME_test.c is one program; other C files beside it are shared by that folder's tests.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*/*_test.c))
support_of = $(filter-out %_test.o,$(call objects_of,tests/unit/$(1)))
cli_OBJECTS := $(filter-out %/cli/main.o %/sanitizer_options.o,$(OBJECTS))

.SECONDEXPANSION:
$(UNIT_TESTS): $(BUILD)/tests/unit/%: $$@.o $$(call support_of,$$(*D)) $$($$(*D)_OBJECTS)
	@$(LINK) -o $@ $^ $(LINK_LIBRARIES) -lcmocka

SEALED = KEYMOAT_BINARY=$(BUILD)/keymoat tests/sealed
FLAVOUR = $(if $(SANITIZE),ASan and UBSan,release)

# Makes the target for the release build and the sanitized one, side by side.
both/%: release/% sanitized/% ;
release/%:
	@$(MAKE) $* SANITIZE=
sanitized/%:
	@$(MAKE) $* SANITIZE=1 BUILD=$(BUILD)/sanitize

# The end-to-end tests come in halves, so that two cores stay busy to the end.
SUITES := test-unit test-e2e-1-of-2 test-e2e-2-of-2

PART = $(if $(SANITIZE),sanitized,release)

.PHONY: test test-all test-programs test-unit test-e2e test-vm bench
test:
	@tools/packages install build unit sealed e2e
	@echo "Building the tests, for release and with ASan and UBSan"
	@$(MAKE) $(IN_PARALLEL) SAY=: both/test-programs
	@echo "Running them; each suite reports when it ends"
	@$(MAKE) $(IN_PARALLEL) --keep-going --output-sync $(SUITES:%=sanitized/%) $(SUITES:%=release/%)

test-all:
	@$(MAKE) test PART=all

test-programs: $(BUILD)/keymoat $(UNIT_TESTS)
	@:

test-unit: $(UNIT_TESTS)
	@echo "== Unit tests, $(FLAVOUR)" && $(SEALED) tests/run-unit $^

test-e2e: PART = all
test-e2e: test-e2e-1-of-1
$(addprefix test-e2e-,1-of-1 1-of-2 2-of-2): test-e2e-%: $(BUILD)/keymoat
	@echo "== End-to-end tests, $(FLAVOUR), part $(subst -, ,$*)"
	@$(SEALED) /usr/bin/python3 -B -m pytest -q tests/e2e --part $(PART) --shard $* $(PYTEST_FLAGS)

test-vm:
	@tools/packages install build sealed e2e guest vm
	+@$(MAKE) --silent deb
	@tests/vm/run $(BUILD)/vm KEYMOAT_BINARY=$(BUILD)/keymoat tests/vm/suite $(PYTEST_FLAGS)

bench:
	@tools/packages install build sealed bench
	+@$(BUILD_QUIETLY)
	@$(SEALED) env PYTHONPATH=tests /usr/bin/python3 -B -m bench $(BENCH_FLAGS)

include tests/fuzz/fuzz.mk
