PYTHON ?= python3
BIN := .venv/bin
# What pip is asked for. A CPU build is enough for test-gpu, and far smaller.
TORCH ?= torch

.PHONY: demo test test-slow test-postgres test-browser test-spark test-gpu card lint docs benchmark

demo: .venv/installed
	@echo "The first fit compiles its kernels, which takes about half a minute."
	$(BIN)/penchant fit examples/visits.csv --model blend --labels examples/products.csv \
		--event type --event-values view=1,cart=3,buy=5 --seen-events buy -o demo.penchant
	@echo "For a tea drinker, in December:"
	$(BIN)/penchant recommend demo.penchant 1001 -n 5
	@echo "With a tent in the cart:"
	$(BIN)/penchant recommend demo.penchant 1001 -n 5 --recent CAM-01
	@echo "To buy again:"
	$(BIN)/penchant recommend demo.penchant 1001 -n 3 --only-seen

test: .venv/installed-test
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: .venv/installed-test
	$(BIN)/pytest -q -m slow

# The server's tests again, and those of replicas. They start a PostgreSQL of their own.
test-postgres: .venv/installed-test
	PENCHANT_TEST_STORE=postgres $(BIN)/pytest -q tests/server

test-browser: .venv/installed-test .venv/axe/installed
	$(BIN)/pytest -q tests/browser

test-spark: .venv/installed-spark
	$(BIN)/pytest -q tests/spark

test-gpu: .venv/installed-gpu
	$(BIN)/pytest -q tests/gpu

card: .venv/installed-gpu
	TRITON_INTERPRET=0 $(BIN)/pytest -q tests/gpu
	TRITON_INTERPRET=0 $(BIN)/python -m benchmarks.gpu

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -X utf8 scripts/api_reference.py > .venv/api.md
	mv .venv/api.md docs/api.md

benchmark: .venv/installed-peers .venv/libmf.so
	LIBMF_OBJ=$(CURDIR)/.venv/libmf.so $(BIN)/python -m benchmarks.speed $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-test: .venv/installed
	$(BIN)/pip install -q -e ".[server,postgres,tune,report]" --group test --group lint
	touch $@

.venv/axe/installed: | .venv/installed
	npm install --loglevel error --no-save --no-audit --no-fund --prefix $(@D) axe-core@4.14.1
	touch $@

.venv/installed-spark: .venv/installed-test
	$(BIN)/pip install -q -e ".[spark]"
	touch $@

.venv/installed-gpu: .venv/installed-test
	$(BIN)/pip install -q $(TORCH)
	$(BIN)/pip install -q -e ".[gpu]"
	touch $@

# eals pins versions of Python and Numba that are long gone, and runs well without them.
.venv/installed-peers: .venv/installed
	$(BIN)/pip install -q --group peers
	$(BIN)/pip install -q --no-deps --ignore-requires-python eals
	touch $@

# pip compiles libmf without its vector code, which would flatter us.
.venv/libmf.so: .venv/installed
	$(BIN)/pip download -q --no-deps --no-binary libmf -d .venv libmf==0.9.2
	tar -xf .venv/libmf-0.9.2.tar.gz -C .venv
	$(CXX) -O3 -std=c++11 -march=native -DUSEAVX -DUSEOMP -fopenmp -shared -fPIC \
		.venv/libmf-0.9.2/src_cpp/*.cpp -o $@
