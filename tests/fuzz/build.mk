# libFuzzer harnesses, under ASan and UBSan. `make fuzz-core FUZZ_SECONDS=600` runs one.

FUZZ_SECONDS ?= 60
FUZZED := $(BUILD)/fuzzed
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
FUZZ_OBJECTS := $(FUZZ_SOURCES:%.c=$(BUILD)/obj/%.o)
FUZZ_GOALS := $(patsubst tests/fuzz/fuzz_%.c,fuzz-%,$(filter tests/fuzz/fuzz_%,$(FUZZ_SOURCES)))

.PHONY: fuzz fuzz-setup $(FUZZ_GOALS)

$(FUZZ_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CORO_CPPFLAGS) $(CORO_CFLAGS) -MD -MP -c $< -o $@

$(FUZZ_GOALS:%=$(BUILD)/bin/%): $(BUILD)/bin/fuzz-%: $(BUILD)/obj/tests/fuzz/fuzz_%.o \
		$(BUILD)/obj/tests/fuzz/fuzz.o $(ENGINE)
	@mkdir -p $(@D)
	$(CC) $(CORO_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(CORO_LIBS) -o $@

fuzz-setup: all
	$(MAKE) BUILD=$(FUZZED) CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		$(FUZZ_GOALS:%=$(FUZZED)/bin/%)
	CORO_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) tests/fuzz/seeds.py $(FUZZED)

# An input that fails is left in $(FUZZED); give its path to the same program to see it again.
$(FUZZ_GOALS): fuzz-%: fuzz-setup
	DEBUGINFOD_URLS= FUZZ_CORES=$(FUZZED)/cores $(FUZZED)/bin/$@ -timeout=10 -len_control=0 \
		-entropic_scale_per_exec_time=1 -max_total_time=$(FUZZ_SECONDS) \
		-artifact_prefix=$(FUZZED)/$*- $(FUZZED)/corpus/$*

fuzz: $(FUZZ_GOALS) ## fuzz each of our parsers for FUZZ_SECONDS

-include $(FUZZ_OBJECTS:.o=.d)
