# `make fuzz`. tests/fuzz/NAME_fuzz.c is one libFuzzer program.

FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_TARGETS ?= $(FUZZ_NAMES)
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link
FUZZ_SUPPORT := $(filter-out %_fuzz.o,$(call objects_of,tests/fuzz)) $(BUILD)/tests/unit/proxy/transcript.o \
                $(BUILD)/tests/unit/audit/viewing.o $(BUILD)/tests/unit/audit/drawing.o

.PHONY: fuzz fuzz-programs
fuzz:
	@$(foreach name,$(filter-out $(FUZZ_NAMES),$(FUZZ_TARGETS)),$(error No fuzz target $(name), only $(FUZZ_NAMES)))
	@tools/packages install build unit && CC=clang tools/packages install fuzz
	@echo "Building the fuzz targets, with ASan and UBSan"
	@$(MAKE) $(IN_PARALLEL) SAY=: CC=clang SANITIZE=1 WARNINGS= CFLAGS='$(FUZZ_CFLAGS)' \
	    BUILD=$(BUILD)/fuzz fuzz-programs
	@tests/fuzz/run $(BUILD)/fuzz '$(FUZZ_SECONDS)' $(FUZZ_TARGETS)

fuzz-programs: $(FUZZ_TARGETS:%=$(BUILD)/%_fuzz)
	@:

# From an archive a target takes only what it calls, and libFuzzer has fewer counters to scan at each run.
$(BUILD)/fuzzed.a: $(FUZZ_SUPPORT) $(proxy_OBJECTS) $(BUILD)/sandbox/files/git_entries.o \
                   $(call objects_of,cli/author) $(BUILD)/cli/arguments.o
	@rm -f $@ && $(AR) qcs $@ $^

$(FUZZ_NAMES:%=$(BUILD)/%_fuzz): $(BUILD)/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/fuzzed.a
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LINK_LIBRARIES) -lresolv

-include $(wildcard $(BUILD)/tests/fuzz/*.d)
