"""From a Python iterator to tf.data, without losing its error's message in TensorFlow's."""

from __future__ import annotations

from typing import Any, Iterator

import tensorflow as tf

from fxstack._core.errors import FxstackError


class Feed:
    """An error ends the data set. When training then runs dry inside `with`, that error is raised."""

    def __init__(self) -> None:
        self._error: FxstackError | None = None

    def dataset(self, items: Iterator[Any], signature: Any) -> Any:
        def until_an_error() -> Iterator[Any]:
            try:
                yield from items
            except FxstackError as error:
                self._error = error

        return tf.data.Dataset.from_generator(until_an_error, output_signature=signature)

    def __enter__(self) -> Feed:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is StopIteration and self._error:
            raise self._error from None
