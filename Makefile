# A thin layer over CMakePresets.json. Each target installs the packages it lacks.
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600
WHEEL_FLAGS ?=
TRACE ?= bench/traces/bert_serve_streams.csv.gz

preset = cmake --preset $(1) $(CMAKE_FLAGS) && cmake --build --preset $(1) --parallel $(JOBS)
tested = $(call preset,$(1)) && ctest --preset $(1) --parallel $(JOBS)

.PHONY: all run quick test sanitize soak fuzz lint format docs wheel bench clean
.NOTPARALLEL:

all:
	scripts/setup build
	+$(call preset,release)

run: all
	build/bin/snugalloc replay $(TRACE)

# The unit tests and the model, in the same build as `test`.
quick:
	scripts/setup build test python vendors
	cmake --preset dev $(CMAKE_FLAGS)
	+cmake --build --preset quick --parallel $(JOBS) && ctest --preset quick --parallel $(JOBS)

test:
	scripts/setup build test python vendors browser docs wheel
	+$(call tested,dev)
	.venv/bin/python -B -m pytest -q tests/docs

sanitize:
	scripts/setup build test sanitize
	+$(call tested,asan)
	+$(call tested,tsan)

# A million steps of each soak, and many programs of the model. Each has 2,000 operations.
long = SNUG_SOAK_STEPS=1000000 SNUG_MODEL_SEEDS=0:$(1) ctest --preset dev --parallel $(JOBS) \
  --timeout 14400 --verbose --tests-regex
soak:
	scripts/setup build test
	+$(call preset,dev) --target snug_model_tests
	$(call long,50000) '^(Model\.Nothing|Sim/Soak)'
	$(call long,10000) '^Model\.Spilling'
	$(call long,1000) '^Model\.Idle'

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

docs:
	scripts/setup docs
	.venv/bin/python -B -m sphinx -q --fresh-env --fail-on-warning -d build/doctrees docs build/site

# Needs Debian 12 on x86-64, and micromamba.
wheel:
	scripts/setup build python vendors wheel
	.venv/bin/python -B -m scripts.wheel $(WHEEL_FLAGS)

# Needs an NVIDIA GPU, the CUDA toolkit, and PyTorch, JAX, Optax and pynvml in python3.
bench:
	scripts/setup build test python vendors bench
	+$(call preset,dev)
	python3 bench/reading.py
	python3 bench/scaling.py
	python3 bench/search.py
	build/bin/snug_bench_working_threads
	python3 bench/compare_host.py
	python3 bench/compare_replay.py --json build/replays.json
	.venv/bin/python bench/plot.py build/replays.json build/replays.svg
	python3 bench/compare_replay.py bench/traces/untuned/*.gz --parts replay fit
	python3 bench/compare_patterns.py
	python3 bench/compare_jobs.py
	python3 bench/compare_training.py
	python3 bench/spilling.py --json build/spilling.json
	.venv/bin/python bench/spilling.py --json build/spilling.json --plot build/spilling.svg
	python3 bench/neighbours.py
	build/bin/snugalloc run -- python3 bench/sleep.py
	python3 bench/starting.py
	python3 bench/loader.py
	python3 bench/compare_hooks.py
	python3 bench/compare_jax.py
	python3 bench/sending.py
	build/bin/snugalloc run -- python3 bench/sending.py
	python3 bench/recording.py
	python3 bench/stacks.py --job gpt2_train
	build/bin/snug_bench_pinning

clean:
	rm -rf build
