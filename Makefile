PYTHON_VERSION := $(file < .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile
# The tests' system dependencies: sound servers for the virtual microphone, and a browser.
PACKAGES := libasound2-plugins pulseaudio pulseaudio-utils chromium fonts-noto-core systemd git espeak-ng \
	pipewire pipewire-pulse wireplumber dbus-daemon
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test test-fast lint bench models system-packages

demo: .venv/.installed
	$(BIN)/moodprint demo

test: system-packages models .venv/.development
	$(PYTEST)

test-fast: .venv/.development
	$(PYTEST) tests/unit

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: system-packages models .venv/.development
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks

# Download first, so that a slow link does not count towards a test's timeout.
models: .venv/.installed
	$(BIN)/python -c 'from moodprint_models.cache import prepare_models; prepare_models("parakeet")'

system-packages:
	@if ! command -v apt-get >/dev/null; then \
		echo "The tests need your system's equivalents of: $(PACKAGES)"; \
	elif [ "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(PACKAGES) 2>/dev/null | grep -cx installed)" != $(words $(PACKAGES)) ]; then \
		$(SUDO) apt-get update -q && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $(PACKAGES); \
	fi

# --clear replaces an environment that another Python version created.
$(BIN)/python$(PYTHON_VERSION):
	@$(PYTHON) -V 2>/dev/null | grep -q ' $(PYTHON_VERSION)\.' || { echo "moodprint needs Python $(PYTHON_VERSION):" \
		"install it (for example with 'uv python install $(PYTHON_VERSION)'), or run 'make PYTHON=/path/to/python'" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/.installed: pyproject.toml | $(BIN)/python$(PYTHON_VERSION)
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.development: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[classic,cluster,train,test]'
	@touch $@
