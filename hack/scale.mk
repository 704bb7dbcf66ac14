.PHONY: bench-scale bench-web-view

# SCALE takes the benchmark's flags, such as SCALE='-fleets=100x5 -scenarios=change'. See docs/reference/scale.md.
# Each of its waits has a limit of its own.
BENCH_FLEET := go test -v ./e2e/scale -run '^$$' -benchtime 1x -timeout 0
SCALE_BENCH := $(BENCH_FLEET) -bench 'Scale$$' -args

bench-scale: build assets
	$(SCALE_BENCH) $(or $(SCALE),-chart='$(CURDIR)/docs/reference/scale.svg')
	$(if $(SCALE),,$(BENCH_FLEET) -bench 'Problems$$')

# It needs Chromium. See docs/guides/web-view.md.
bench-web-view: build assets
	$(SCALE_BENCH) -fleets=1000x20 -scenarios=status,web $(SCALE)
