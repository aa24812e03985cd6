# Each target installs what it needs into .venv. PYTHON names a Python 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
UV := .tools/uv/bin/uv --quiet
# The newest release of Python. NEWEST_PYTHON names its interpreter. With no micromamba, uv finds or downloads one.
NEWEST := 3.15
NEWEST_PYTHON ?= $(if $(shell command -v micromamba),.tools/python$(NEWEST)/bin/python,$(NEWEST))

.PHONY: demo test test-all test-tools test-slow test-lengthy test-portability portability-tools lint lint-web bench soak docs clean

demo: .venv/.product
	$(BIN)/qm demo

test: .venv/.dev
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow"

test-all: test test-slow test-lengthy test-portability

test-tools: .venv/.dev .tools/.installed .tools/synapse/.installed .tools/web/.installed

test-slow: test-tools
	$(BIN)/pytest -q -n auto -m "slow and not lengthy"

test-lengthy: test-tools
	$(BIN)/pytest -q -n auto --dist worksteal -m lengthy

portability-tools: .venv/.dev .tools/newest/.installed .tools/lowest/.installed .tools/.mac-wheels

# Each run names one more test, which fails unless the run's condition holds.
PORTABLE = -q -n auto --dist worksteal -m "not lengthy" $(shell grep ^tests/ tests/portability/chosen.txt) tests/portability/conditions.py
test-portability: portability-tools
	@echo On the newest Python
	@NEWEST=$(NEWEST) .tools/newest/bin/pytest $(PORTABLE)::test_python_is_the_newest
	@echo On the lowest dependencies
	@.tools/lowest/bin/pytest $(PORTABLE)::test_each_dependency_is_at_its_lower_bound
	@echo With no /proc
	@tests/portability/without_proc/run $(BIN)/pytest $(PORTABLE)::test_there_is_no_proc

lint: .venv/.dev lint-web
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The scripts are checked against types that are written afresh from the server's own.
lint-web: .venv/.dev .tools/web/.installed
	$(BIN)/python tests/support/response_types.py > quartermaster/web/responses.d.ts
	! grep -n '@ts-nocheck\|@ts-ignore' quartermaster/web/static/*.js
	.tools/web/node_modules/.bin/tsc --project jsconfig.json
	.tools/web/node_modules/.bin/biome lint --error-on-warnings

bench: .venv/.product .tools/synapse/.installed
	$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks

soak: .venv/.dev
	PYTHONPATH=tests $(BIN)/python -m simulation --days 10000
	PYTHONPATH=tests $(BIN)/python -m simulation.kills --kills 500
	PYTHONPATH=tests $(BIN)/python -m simulation.landing_kills --kills 200
	PYTHONPATH=tests $(BIN)/python -m simulation.full_disk
	PYTHONPATH=tests $(BIN)/python -m simulation.night

docs: .venv/.product
	$(BIN)/python docs/write_commands.py
	$(BIN)/python docs/write_states.py

clean:
	rm -rf .venv .tools dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[api,dev]'
	@touch $@ .venv/.product

# The real agent CLIs, for the slow tests. They are only ever run against a scripted model.
.tools/.installed: OPENCODE = opencode-$(shell node -p 'process.platform + "-" + process.arch')
.tools/.installed: Makefile
	mkdir -p .tools
	npm install --silent --no-audit --no-fund --no-package-lock --save-exact --prefix .tools \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3
	npm install --silent --no-audit --no-fund --no-package-lock --save-exact --ignore-scripts --prefix .tools \
		@google/gemini-cli@0.72.0 @qwen-code/qwen-code@0.24.4 $(OPENCODE)@1.19.5
	ln -sf ../$(OPENCODE)/bin/opencode .tools/node_modules/.bin/opencode
	@touch $@

# The type checker and the linter of the web desk's scripts, and the accessibility checker of its tests.
.tools/web/.installed: Makefile
	mkdir -p .tools/web
	npm install --silent --no-audit --no-fund --no-package-lock --save-exact --ignore-scripts --prefix .tools/web \
		typescript@7.1.2 @biomejs/biome@2.6.12 axe-core@4.14.1
	@touch $@

# A real Matrix server, for the slow tests and the benchmark of remote rooms. It is only ever run on loopback.
.tools/synapse/.installed: tests/support/synapse-requirements.txt
	$(PYTHON) -m venv .tools/synapse
	.tools/synapse/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.tools/uv/.installed: Makefile
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet --disable-pip-version-check uv==0.14.0
	@touch $@

.tools/python$(NEWEST)/bin/python:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools/python$(NEWEST)" --override-channels --channel conda-forge python=$(NEWEST)

.tools/newest/.installed: pyproject.toml constraints.txt .tools/uv/.installed | $(filter .tools/%,$(NEWEST_PYTHON))
	$(UV) venv --clear --python $(NEWEST_PYTHON) $(@D)
	$(UV) pip install --python $(@D) --constraint constraints.txt --editable '.[api,dev]'
	@touch $@

# The lower bounds in pyproject.toml. Everything else keeps its version in constraints.txt, where those allow it.
.tools/lowest/.installed: pyproject.toml constraints.txt .tools/uv/.installed
	$(UV) venv --clear --python $(PYTHON) $(@D)
	$(UV) pip compile --python $(@D) --no-deps --resolution lowest-direct --extra api pyproject.toml -o $(@D)/bounds.txt
	cp constraints.txt $(@D)/all.txt
	$(UV) pip compile --python $(@D) --constraint $(@D)/bounds.txt --extra api --extra dev pyproject.toml -o $(@D)/all.txt
	$(UV) pip install --python $(@D) --requirement $(@D)/all.txt --editable .
	@touch $@

# Fails unless a Mac of either kind can install the product from wheels alone.
.tools/.mac-wheels: pyproject.toml constraints.txt .tools/uv/.installed
	for processor in x86_64 aarch64; do \
		$(UV) pip compile --python $(PYTHON) --python-platform $$processor-apple-darwin --only-binary :all: \
			--constraint constraints.txt --extra api pyproject.toml >/dev/null || exit 1; \
	done
	@touch $@
