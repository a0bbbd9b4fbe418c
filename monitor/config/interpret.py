"""Reads a tree of text as the config model expects it, so that each word means what was meant."""

from pathlib import Path
from typing import Any

from pydantic import SecretStr

from monitor import limits
from monitor.config import shapes
from monitor.config.document import Node
from monitor.config.expansion import beside, expand
from monitor.config.faults import Fault, KeyPath, choices, nearest
from monitor.config.section import Section
from monitor.domain.slices import unspell

ON = ("on", "true", "yes")
OFF = ("off", "false", "no")
SYNONYMS = {"learned": "learnt"} | dict.fromkeys(ON, "learnt") | dict.fromkeys(OFF, "off")
ANCHOR_PREFIX = "x-"
"""Top-level keys that start with this only hold anchors."""

UNREADABLE = object()
"""Stands for a value whose fault is already recorded. No field accepts it."""


class Interpreter:
    """Gives plain data for pydantic, and records wrong keys, shapes, words and references."""

    def __init__(self, folder: Path) -> None:
        self.faults: list[Fault] = []
        self._folder = folder
        self._characters = 0

    def read(self, node: Node, annotation: Any, path: KeyPath = ()) -> Any:
        """The node's value. None means that the default applies."""
        if node.value is None:
            return {} if node.blank and shapes.is_switch(annotation) else None
        if item := shapes.item_of(annotation):
            nodes = node.value if isinstance(node.value, list) else [node]
            return [self._item(child, item, (*path, i)) for i, child in enumerate(nodes)]
        if isinstance(node.value, str):
            return self._text(node.value, annotation, path)
        if isinstance(node.value, dict):
            if section := shapes.section_in(annotation):
                return self._section(node.value, section, path)
            if entry := shapes.entry_of(annotation):
                return {k: self._entry(v, entry, (*path, k)) for k, v in node.value.items()}
        return self._misshapen(annotation, path)

    def _section(self, written: dict[str, Node], section: type[Section], path: KeyPath) -> Any:
        fields, data = shapes.keys_of(section), {}
        for key, node in written.items():
            if not path and key.startswith(ANCHOR_PREFIX):
                continue
            if key not in fields:
                # `{token: a,b}` makes a key with no value out of the tail of a secret.
                where = path if node.blank and not nearest(key, fields) else (*path, key)
                self._fault(where, f"unknown key; {choices(key, fields)}")
                # Reading on as the likely key finds deeper faults, and spares a "missing" one.
                key = nearest(key, fields.keys() - written.keys()) or ""
            if field := fields.get(key):
                value = self.read(node, field.annotation, (*path, key))
                if value is not None and not (value == {} and field.default_factory):
                    data[key] = value
        return data

    def _item(self, node: Node, annotation: Any, path: KeyPath) -> Any:
        if node.value is None:
            return self._fault(path, "is empty; give it a value, or remove it")
        return self.read(node, annotation, path)

    def _entry(self, node: Node, annotation: Any, path: KeyPath) -> Any:
        if node.blank and path[-2] == "headers":
            return self._fault(path[:-1], "write each header as `Name: value`")
        if path[-2] != "slice":
            return self._item(node, annotation, path)
        value = self.read(node, annotation, path)
        return unspell(value) if isinstance(value, str) else value

    def _text(self, text: str, annotation: Any, path: KeyPath) -> Any:
        if self._characters > limits.CONFIG_BYTES:
            return UNREADABLE
        try:
            text = expand(text, self._folder)
        except ValueError as error:
            return self._fault(path, str(error))
        finally:
            self._characters += len(text)
            if self._characters > limits.CONFIG_BYTES:
                limit = f"the limit of {limits.CONFIG_BYTES:,} bytes"
                self._fault(path, f"aliases and references take the config past {limit}")

        kinds, word = shapes.alternatives(annotation), text.strip().lower()
        if str in kinds or SecretStr in kinds:
            return text
        if Path in kinds:
            return beside(self._folder, text)
        if word in OFF and type(None) in kinds:
            return None
        if word in ON and shapes.is_switch(annotation):
            return {}
        words, section = shapes.words_of(annotation), shapes.section_in(annotation)
        if (meant := SYNONYMS.get(word, word)) in words:
            return meant
        if section or shapes.entry_of(annotation):
            return self._misshapen(annotation, path)
        return self._fault(path, f"unknown value; {choices(word, words)}") if words else text

    def _misshapen(self, annotation: Any, path: KeyPath) -> object:
        if section := shapes.section_in(annotation):
            words = ["on", "off"] if shapes.is_switch(annotation) else shapes.words_of(annotation)
            keys = f"`key: value` pairs from: {', '.join(shapes.keys_of(section))}"
            return self._fault(path, f"write {', or '.join([*words, keys])}")
        if shapes.entry_of(annotation):
            return self._fault(path, "write `name: value` pairs")
        return self._fault(path, "write a single value, in quotes if it holds `: `, `[` or `{`")

    def _fault(self, path: KeyPath, message: str) -> object:
        self.faults.append(Fault(path, message))
        return UNREADABLE
