# Every target sets up .venv first. cocotb and onnxruntime have no build for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test slow lint viewer studies estimators exporters bitstream boards netlists programmers figures soak mutate setup

demo: $(READY)
	$(BIN)/axoncore demo

# Verilator is fetched first, where pytest cannot swallow the message about it.
test: $(READY)
	@$(BIN)/python -c 'from axoncore.sim.verilator import find_verilator; find_verilator()'
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m 'not slow'

slow: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Whole studies: on local cores, on a Dask cluster, interrupted and resumed.
studies: $(READY)
	$(BIN)/pytest tests/studies/whole.py

# All of scikit-learn's own checks. It skips one unless SciPy starts with this variable.
estimators: $(READY)
	SCIPY_ARRAY_API=1 $(BIN)/pytest tests/estimators.py

# Builds the iCEBreaker's bitstream, and checks that it stays within its share of the chip.
bitstream: $(READY)
	$(BIN)/axoncore build icebreaker
	$(BIN)/pytest tests/bitstream.py

# Measures the tables of docs/performance.md.
figures: $(READY)
	$(BIN)/python examples/figures.py

# The real programmers accept the arguments that `flash` gives them.
programmers: $(READY)
	$(BIN)/pytest tests/programmers.py

# Imports what PyTorch's exporters write. torch is large, so only this target installs it.
exporters: $(READY)
	$(BIN)/python -m pip install --quiet --editable '.[dev,exporters]'
	$(BIN)/pytest tests/exporters.py

# The viewer's page, in the chromium on PATH.
viewer: $(READY)
	@$(BIN)/python -c 'import playwright' 2> /dev/null || \
		$(BIN)/python -m pip install --quiet --editable '.[dev,browser]'
	$(BIN)/pytest tests/viewer/browser.py

# The ECP5's netlist is slow to simulate, so its longest tests wait for `make boards`.
LONGEST := ecp5 and (random_networks or lstm or rewards)

netlists: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal tests/netlists.py -k 'not ($(LONGEST))'

boards: $(READY)
	$(BIN)/pytest --log-cli-level INFO tests/boards.py
	$(BIN)/pytest -n 2 tests/netlists.py -k '$(LONGEST)'

soak: $(READY)
	$(BIN)/pytest -s tests/soak.py
	$(BIN)/axoncore verify --random 2000 --deep

# Breaks the pipelines, to see whether their tests notice. Try MUTATE='--seed 7 --count 40'.
mutate: $(READY)
	$(BIN)/python -m tests.mutation $(MUTATE)

setup: $(READY)

$(READY): pyproject.toml .python-version
	@$(PYTHON) -c '' || { echo "Install $(PYTHON), or name it with make PYTHON=..."; exit 1; }
	@echo "Installing axoncore and its Python packages into .venv"
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@
