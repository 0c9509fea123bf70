# The `coro` command: the inspector, the walker and the GDB extension.

# Debian 12 has no libdwarf.pc, and that of Debian 13 names a folder that does not exist.
DWARF_CFLAGS ?= $(shell pkg-config --cflags libdwarf 2>/dev/null) -I/usr/include/libdwarf
DWARF_LIBS ?= $(shell pkg-config --libs libdwarf 2>/dev/null || echo -ldwarf)

CORO_CPPFLAGS = -D_GNU_SOURCE -DCORO_VERSION='"$(VERSION)"' -Iinspector -I. -Icorolib/include \
	$(patsubst -I%,-isystem %,$(DWARF_CFLAGS))
CORO_CFLAGS = -std=gnu11 -fsigned-char -pthread $(WARNINGS) $(CFLAGS)
# unwind/rule.h says why only there.
UNWIND_LIBS := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),-lunwind-x86_64)
CORO_LIBS = -Wl,--as-needed $(DWARF_LIBS) $(UNWIND_LIBS) -lelf -lisal -lzstd -lZydis \
	-liberty -ljansson -lm

ENGINE_SOURCES := $(sort $(filter-out inspector/cli/main.c, \
	$(wildcard unwind/*.c inspector/*/*.c inspector/*/*/*.c inspector/*/*/*/*.c)))
ENGINE_OBJECTS := $(ENGINE_SOURCES:%.c=$(BUILD)/obj/%.o)
ENGINE := $(BUILD)/obj/engine.a
CORO := $(BUILD)/bin/coro

# The build tree has the shape of an installed one: coro finds ../share/coroscope from its own path.
GDB_SOURCES := $(wildcard gdb/*.py gdb/*/*.py)
GDB_FILES := $(GDB_SOURCES:%=$(BUILD)/share/coroscope/%)
# GDB may be unable to write a cache, and compiling at each start doubles the load time.
COMPILE_PYTHON = $(PYTHON) -m compileall -q --invalidation-mode checked-hash

.PHONY: coro install-coro uninstall-coro
coro: $(CORO) $(GDB_FILES)

# Hidden, so that none of our names takes the place of a library's own.
$(ENGINE_OBJECTS) $(BUILD)/obj/inspector/cli/main.o: $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CORO_CPPFLAGS) $(CPPFLAGS) $(CORO_CFLAGS) -fvisibility=hidden -MD -MP -c $< -o $@

# The assembler reads these, so the compiler's own list of prerequisites lacks them.
$(BUILD)/obj/inspector/report/page_assets.o: $(wildcard inspector/report/*.css inspector/report/*.js)
$(BUILD)/obj/inspector/runtime/libraries.o: $(wildcard inspector/runtime/libraries/*.rules)
# Link-time optimisation does not see what top-level assembly defines.
$(BUILD)/obj/inspector/report/page_assets.o $(BUILD)/obj/inspector/runtime/libraries.o: \
	CORO_CFLAGS += -fno-lto

# The folders are prerequisites so that a removed source leaves the archive.
$(ENGINE): $(ENGINE_OBJECTS) $(sort $(dir $(ENGINE_SOURCES)))
	@rm -f $@ && $(AR) qcs $@ $(ENGINE_OBJECTS)

$(CORO): $(BUILD)/obj/inspector/cli/main.o $(ENGINE)
	@mkdir -p $(@D)
	$(CC) $(CORO_CFLAGS) $(LDFLAGS) $^ $(CORO_LIBS) -o $@

$(BUILD)/share/coroscope/%.py: %.py
	@install -D -m 644 $< $@ && $(COMPILE_PYTHON) $@

install-coro: coro
	install -D -m 755 $(CORO) "$(DESTDIR)$(PREFIX)/bin/coro"
	install -D -m 644 inspector/cli/coro.1 "$(DESTDIR)$(PREFIX)/share/man/man1/coro.1"
	install -D -m 644 inspector/cli/coro.bash \
		"$(DESTDIR)$(PREFIX)/share/bash-completion/completions/coro"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/coroscope" README.md CHANGELOG.md
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/coroscope/docs" docs/*.md
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/coroscope/docs/internals" docs/internals/*.md
	for file in $(GDB_SOURCES); do \
		install -D -m 644 $$file "$(DESTDIR)$(PREFIX)/share/coroscope/$$file" || exit; done
	$(COMPILE_PYTHON) -d "$(PREFIX)/share/coroscope/gdb" "$(DESTDIR)$(PREFIX)/share/coroscope/gdb"

uninstall-coro:
	rm -rf $(foreach path,bin/coro share/coroscope share/doc/coroscope share/man/man1/coro.1 \
		share/bash-completion/completions/coro,"$(DESTDIR)$(PREFIX)/$(path)")

-include $(ENGINE_OBJECTS:.o=.d) $(BUILD)/obj/inspector/cli/main.d
