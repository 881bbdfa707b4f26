# A thin layer over CMakePresets.json. Each target installs the packages it lacks.
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600
TRACE ?= bench/traces/bert_serve_streams.csv.gz

preset = cmake --preset $(1) $(CMAKE_FLAGS) && cmake --build --preset $(1) --parallel $(JOBS)
tested = $(call preset,$(1)) && ctest --preset $(1) --parallel $(JOBS)

.PHONY: all run test sanitize fuzz lint format bench clean
.NOTPARALLEL:

all:
	scripts/setup build
	+$(call preset,release)

run: all
	build/bin/snugalloc replay $(TRACE)

test:
	scripts/setup build test python vendors browser
	+$(call tested,dev)

sanitize:
	scripts/setup build test
	+$(call tested,asan)
	+$(call tested,tsan)

fuzz:
	scripts/setup build test fuzz
	+$(call preset,fuzz)
	JOBS=$(JOBS) scripts/fuzz $(FUZZ_SECONDS)

lint:
	scripts/setup build test lint python vendors
	cmake --preset lint $(CMAKE_FLAGS)
	JOBS=$(JOBS) scripts/lint

format:
	scripts/setup lint
	scripts/lint --fix

# Needs an NVIDIA GPU, the CUDA toolkit, and PyTorch in python3.
bench:
	scripts/setup build test python vendors bench
	+$(call preset,dev)
	python3 bench/reading.py
	python3 bench/scaling.py
	python3 bench/compare_host.py
	python3 bench/compare_replay.py --json build/replays.json
	.venv/bin/python bench/plot.py build/replays.json build/replays.svg
	python3 bench/compare_replay.py --parts replay fit bench/traces/untuned/*.gz
	python3 bench/compare_jobs.py
	python3 bench/compare_training.py
	build/bin/snugalloc run -- python3 bench/sleep.py
	python3 bench/recording.py
	build/bin/snug_bench_pinning

clean:
	rm -rf build
