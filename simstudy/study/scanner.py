"""YAML's scanner, but for one rule: inside { } or [ ], an expression keeps its own brackets and commas."""

from itertools import count
from typing import Any

from ruamel.yaml.scanner import Scanner
from ruamel.yaml.tokens import ScalarToken


class ExpressionScanner(Scanner):
    """YAML would split `{r: cor(x, y)}` at the comma, and refuse `{b: coef["x:z"]}`."""

    def scan_plain(self) -> Any:
        if not self.flow_level or not (length := self._expression_length()):
            return super().scan_plain()
        start, text = self.reader.get_mark(), self.reader.prefix(length).rstrip()
        self.reader.forward(len(text))
        return ScalarToken(text, True, start, self.reader.get_mark())

    def _expression_length(self) -> int:
        """0 if YAML's own rule reads the value whole, or if its brackets do not close on this line."""
        peek, depth, would_split = self.reader.peek, 0, False
        for length in count():
            sign = peek(length)
            ends_line = sign in "\0\r\n{}" or (sign == "#" and peek(length - 1) == " ")
            if ends_line or (sign == ":" and peek(length + 1) in " \r\n") or (not depth and sign in ",])"):
                break
            would_split |= sign in ",["
            depth += (sign in "([") - (sign in ")]")
        return length if would_split and not depth else 0
