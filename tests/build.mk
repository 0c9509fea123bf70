# Tests and lint.

SANITIZED := $(BUILD)/sanitized
SECOND := $(BUILD)/clang-libdwarf2
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED_MAKE = $(MAKE) -j$(JOBS) BUILD=$(SANITIZED) CFLAGS='$(SANITIZE)'
PYTEST = CORO_BUILD=$(abspath $(BUILD)) CORO_TOOLS=$(TOOLS) \
	$(PYTHON) -m pytest -c tests/pytest.ini -n $(JOBS)

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
TEST_TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tools/%,$(wildcard tests/tools/*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%.c,$(wildcard tests/unit/*.c))
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/unit/*.c))

.PHONY: test test-all test-unit unit-programs test-programs lint

$(UNIT_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CORO_CPPFLAGS) $(CORO_CFLAGS) -MD -MP -c $< -o $@

$(UNIT_TESTS): $(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o \
		$(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ENGINE) $(BUILD)/lib/libcorolib.a
	@mkdir -p $(@D)
	$(CC) $(CORO_CFLAGS) $(LDFLAGS) $^ $(CORO_LIBS) -lcmocka -o $@

$(BUILD)/unit/test_heap: | $(BUILD)/unit/test_heap-churn
$(BUILD)/unit/test_heap-churn: tests/fixtures/heap/churn.c
	@mkdir -p $(@D)
	$(CC) -O1 -pthread $< -o $@

$(TEST_TOOLS): $(BUILD)/tools/%: tests/tools/%.c $(ENGINE)
	@mkdir -p $(@D)
	$(CC) $(CORO_CPPFLAGS) $(CORO_CFLAGS) $(LDFLAGS) $^ $(CORO_LIBS) -o $@

unit-programs: $(UNIT_TESTS)

test-unit: $(UNIT_TESTS)
	@for test in $^; do $$test || exit; done

test-programs:
	$(MAKE) -j$(JOBS) all $(TEST_TOOLS)
	$(SANITIZED_MAKE) coro

test: test-programs ## unit and end-to-end tests, under ASan and UBSan
	$(SANITIZED_MAKE) test-unit
	CORO=$(abspath $(SANITIZED))/bin/coro $(PYTEST) -m 'not matrix' tests/e2e

test-all: test-programs ## the wider matrix of compilers, debuggers and libraries
	$(PYTEST) -m matrix tests/e2e
	@# The other compiler and the newer libdwarf, in one build, on the tests of `make test`.
	$(MAKE) -j$(JOBS) coro BUILD=$(SECOND) CC=clang DWARF_CFLAGS=-I$(TOOLS)/libdwarf/include \
		DWARF_LIBS='$(TOOLS)/libdwarf/lib/libdwarf.so -Wl,-rpath,$(TOOLS)/libdwarf/lib'
	CORO=$(abspath $(SECOND))/bin/coro $(PYTEST) -k 'not matrix or test_programs' tests/e2e

# The date is fixed, so that the picture changes little unless the page does.
.PHONY: picture
picture: demo ## redraw the incident page in docs/, with Chromium
	touch -d '2026-03-02 09:41:07 UTC' $(BUILD)/demo/core
	$(CORO) report -c $(BUILD)/demo/core -o $(BUILD)/demo/incident.html
	chromium --headless --no-sandbox --disable-gpu --hide-scrollbars --window-size=1100,900 \
		--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --log-level=3 \
		--screenshot=docs/incident.webp file://$(abspath $(BUILD))/demo/incident.html

FILES ?= $(shell find $(wildcard inspector unwind corolib gdb tests) -type f | sort)
LINT_C = $(filter %.c %.h %.cc %.cpp %.hpp,$(FILES))
LINT_PYTHON = $(filter %.py,$(FILES))
RUFF ?= $(TOOLS)/ruff/bin/ruff
# These need headers that are newer than clang-tidy 14 can parse.
TOO_NEW := tests/fixtures/asio/cobalt.cc tests/fixtures/links/standard.cc \
	tests/fixtures/values/newer.cc tests/fixtures/fiber/folly.cc
TIDY_SOURCES = $(filter-out $(TOO_NEW),$(filter %.c %.cc %.cpp,$(FILES)))
TIDY_STAMPS = $(TIDY_SOURCES:%=$(BUILD)/tidy/%.passed)
TIDY_FLAGS = $(CORO_CPPFLAGS) -Icorolib/uv -Itests/fixtures $(if $(filter %.c,$<),-std=gnu11,-std=c++20)

$(BUILD)/tidy/%.passed: % .clang-tidy
	@mkdir -p $(@D)
	@echo clang-tidy $< && clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || ! cat $@.log
	@clang $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $< && touch $@

.PHONY: lint-tidy
lint-tidy: $(TIDY_STAMPS)

lint: ## formatting, static analysis and include order; FILES=... for some files only
	$(if $(LINT_C),@clang-format --dry-run --Werror $(LINT_C))
	$(if $(LINT_PYTHON),@$(RUFF) format --check $(LINT_PYTHON) && $(RUFF) check $(LINT_PYTHON))
	$(if $(filter gdb/%.py,$(FILES)),$(PYTHON) -m mypy $(GDB_SOURCES))
	$(PYTHON) tests/check_layers.py
	@$(MAKE) -k $(if $(filter command line,$(origin FILES)),,-j$(JOBS)) lint-tidy

-include $(UNIT_OBJECTS:.o=.d)
ifneq ($(filter lint-tidy,$(MAKECMDGOALS)),)
-include $(TIDY_STAMPS:=.d)
endif
