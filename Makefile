# `make` builds build/keymoat. The README lists the other targets.

PREFIX ?= /usr/local
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

LIBRARIES := libssl libcrypto libuv libcares yaml-0.1 jansson libseccomp libmnl libpsl

# Debian 12 has llhttp only as generated C, whose strict mode is chosen when it is compiled.
ifeq ($(shell $(PKG_CONFIG) --exists libllhttp 2>/dev/null && echo yes),yes)
LIBRARIES += libllhttp
else
LLHTTP_SOURCES ?= /usr/share/llhttp
LLHTTP_FLAGS := -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
LLHTTP_OBJECTS := $(patsubst %,$(BUILD)/llhttp/%.o,api http llhttp)
endif

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
            -Wvla -Wundef -Wwrite-strings -Wimplicit-fallthrough -Wno-format-truncation
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection
ifdef SANITIZE
HARDENING += -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
HARDENING += -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
endif

SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -iquote . $(LLHTTP_FLAGS) \
               $(shell $(PKG_CONFIG) --cflags $(LIBRARIES)) $(CPPFLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(HARDENING) $(CFLAGS) -MMD -MP -c
LINK = $(CC) $(HARDENING) $(CFLAGS) -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)
LINK_LIBRARIES = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) $(LDLIBS)

objects_of = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)/*.c $(1)/*/*.c))

# What each folder is linked with. A unit test gets no more, so reaching further fails to link.
base_OBJECTS := $(call objects_of,base)
rules_OBJECTS := $(call objects_of,rules) $(base_OBJECTS)
ca_OBJECTS := $(call objects_of,ca) $(base_OBJECTS)
audit_OBJECTS := $(call objects_of,audit) $(base_OBJECTS)
proxy_OBJECTS := $(sort $(call objects_of,proxy) $(rules_OBJECTS) $(ca_OBJECTS) $(audit_OBJECTS) $(LLHTTP_OBJECTS))
sandbox_OBJECTS := $(call objects_of,sandbox) $(ca_OBJECTS)
OBJECTS := $(sort $(call objects_of,cli) $(proxy_OBJECTS) $(sandbox_OBJECTS))

.PHONY: all clean
all: $(BUILD)/keymoat

$(BUILD)/keymoat: $(OBJECTS)
	$(LINK) -o $@ $^ $(LINK_LIBRARIES)

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(WARNINGS) $(if $(STRICT),-Werror) -o $@ $<

$(BUILD)/llhttp/%.o: $(LLHTTP_SOURCES)/%.c Makefile
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -o $@ $<

# tests/unit/FOLDER/NAME_test.c is one program; other C files beside it are shared by that folder's tests.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*/*_test.c))
support_of = $(filter-out %_test.o,$(call objects_of,tests/unit/$(1)))

.SECONDEXPANSION:
$(UNIT_TESTS): $(BUILD)/tests/unit/%: $$@.o $$(call support_of,$$(*D)) $$($$(*D)_OBJECTS)
	@$(LINK) -o $@ $^ $(LINK_LIBRARIES) -lcmocka

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(wildcard $(BUILD)/tests/*/*/*.d)
