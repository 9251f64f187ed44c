# Each target sets up .venv by itself, and needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
TALKERS := $(addprefix sample_audio/speech/,novel.flac italian.flac russian.flac)

.PHONY: demo test check package clean

demo: .venv/product
	$(BIN)/bsscli room $(TALKERS) -o demo/scene --array circular:4 --turns --levels -30 --sway 0.03 --steady -3 --snr 15 --overwrite
	$(BIN)/bsscli separate demo/scene/mixture.wav -o demo/separated --references demo/scene --html --overwrite

test: .venv/tools
	$(BIN)/pytest

check: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

package: .venv/tools
	.ci/package $(BIN)/python

clean:
	rm -rf .venv demo

.venv/product: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]'
	touch $@
