# `make lint` and `make format`. Each check leaves a stamp, so that only what changed is checked again.

CODE_FOLDERS := audit base ca cli deploy proxy rules sandbox tests tools .ci
C_FILES = $(shell find $(CODE_FOLDERS) -name '*.[ch]')
scripts_for = $(shell grep -rlE -m1 '^.!/.*/$(1)\b' $(CODE_FOLDERS) --exclude='*.*')

.PHONY: lint format
lint:
	@tools/packages install build unit format lint
	@$(MAKE) $(IN_PARALLEL) --keep-going --output-sync SAY=: STRICT=1 BUILD=$(BUILD)/lint lint-checks
	@echo "lint: no findings"

format:
	@tools/packages install format
	@clang-format -i $(C_FILES)

ifeq ($(MAKECMDGOALS),lint-checks)
.PHONY: lint-checks
lint-checks: $(BUILD)/flake8.ok $(BUILD)/shellcheck.ok $(C_FILES:%=$(BUILD)/%.format.ok) \
             $(patsubst %.c,$(BUILD)/%.tidy.ok,$(filter %.c,$(C_FILES)))
	@:

STAMP = mkdir -p $(@D) && touch $@

$(BUILD)/%.format.ok: % .clang-format
	@clang-format --dry-run --Werror $< && $(STAMP)

# The object stands for the compiler's own warnings, and for the headers that the file includes.
.SECONDARY:
$(BUILD)/%.tidy.ok: %.c $(BUILD)/%.o .clang-tidy
	@findings=$$(clang-tidy --quiet $< -- $(SOURCE_FLAGS) 2>&1) || { printf '%s\n' "$$findings"; false; }
	@$(STAMP)

$(BUILD)/flake8.ok: .flake8 $(shell find $(CODE_FOLDERS) -name '*.py') $(call scripts_for,python3)
	@flake8 $(filter-out $<,$^) && $(STAMP)

$(BUILD)/shellcheck.ok: $(call scripts_for,(ba)?sh)
	@shellcheck $^ && $(STAMP)
endif
