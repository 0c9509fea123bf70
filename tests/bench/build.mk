.PHONY: bench bench-inspector

bench: ## time coro and corolib against their peers; ROWS=... for some of coro's rows only
	$(MAKE) bench-inspector
	$(if $(ROWS),,$(MAKE) bench-corolib)

bench-inspector: coro
	cd tests && CORO_BUILD=$(abspath $(BUILD)) CORO_TOOLS=$(TOOLS) $(PYTHON) -m bench $(ROWS)
