BIN := .venv/bin

.PHONY: setup demo test test-browser test-cluster test-install test-livepatch test-model lint

setup:
	@scripts/setup

# `harrow fuzz` exits with 1 when it finds a real bug, and the example has one.
demo:
	@HARROW_NO_DASHBOARD=1 scripts/setup
	$(BIN)/harrow fuzz examples/inifile --time 2m --stop-on-first; test $$? -eq 1

test:
	@scripts/setup --tests
	$(BIN)/pytest -n auto

# In Chromium, against the real server.
test-browser:
	@scripts/setup --browser
	$(BIN)/python frontend-next/export.py --packages
	$(BIN)/pytest -n 2 --dist loadfile tests/browser

# Against the cluster in KUBECONFIG. docs/developing.md says what it needs.
test-cluster: setup
	scripts/load-test-images
	$(BIN)/pytest tests/cluster

# A wheel, and pip's install of the last commit from a git URL, each in a new environment. It downloads from PyPI.
test-install: setup
	$(BIN)/pytest tests/install

# Real modules in Debian's kernel under QEMU. It needs the packages in scripts/livepatch-packages.txt.
test-livepatch: setup
	$(BIN)/pytest -n auto tests/kernel

# Against the model TEST_MODEL at TEST_MODEL_URL, whose answers should be of no use. See docs/models.md.
test-model: setup
	$(BIN)/pytest tests/small_model

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python frontend-next/export.py --packages
	npm --prefix frontend-next run --silent check
