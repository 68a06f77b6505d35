"""Saving our subclasses under Keras's own names, so that a model also loads without Horovod."""

from __future__ import annotations

from keras.src import api_export
from keras.src.saving import object_registration


def save_as(cls: type, plain: type) -> None:
    for names in (api_export.REGISTERED_OBJS_TO_NAMES, object_registration.GLOBAL_CUSTOM_NAMES):
        if plain in names:
            names[cls] = names[plain]
