"""Makes the calls that record.py saved, through the C API with which Python calls a tf.function.

Runs under qemu, with the standard library only: there, importing TensorFlow's Python takes half a minute
and tracing a model several. Everything from the graph optimizer down is the wheel's own.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import json
import os
from ctypes import c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Sequence

MARK = 0x7FFFFFF0  # no file has this descriptor; see native/count.c
_ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's name for a variable that is not shared


def mark(label: str) -> None:
    with contextlib.suppress(OSError):
        os.write(MARK, label.encode())


class Runtime:
    def __init__(self, tensorflow: Path, library: Path | None, config: bytes) -> None:
        self._api = ctypes.CDLL(str(tensorflow / "libtensorflow_cc.so.2"), ctypes.RTLD_GLOBAL)
        self._status = self._call("TF_NewStatus")
        if library:
            self._checked("TF_LoadLibrary", bytes(library))
        options = self._call("TFE_NewContextOptions")
        self._checked("TFE_ContextOptionsSetConfig", options, config, c_size_t(len(config)))
        self._context, self._config = self._checked("TFE_NewContext", options), config

    def _call(self, name: str, *arguments: object) -> c_void_p:
        function = getattr(self._api, name)
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def _checked(self, name: str, *arguments: object) -> c_void_p:
        result = self._call(name, *arguments, self._status)
        if self._api.TF_GetCode(self._status):
            raise SystemExit(f"{name}: {ctypes.string_at(self._call('TF_Message', self._status)).decode()}")
        return result

    def define(self, function: bytes) -> None:
        self._checked("TFE_ContextAddFunctionDef", self._context, function, c_size_t(len(function)))

    def tensor(self, dtype: int, shape: Sequence[int], data: bytes) -> c_void_p:
        tensor = self._call("TF_AllocateTensor", dtype, _int64s(shape), len(shape), c_size_t(len(data)))
        ctypes.memmove(self._call("TF_TensorData", tensor), data, len(data))
        handle = self._checked("TFE_NewTensorHandle", tensor)
        self._call("TF_DeleteTensor", tensor)
        return handle

    def variable(self, dtype: int, shape: Sequence[int], data: bytes) -> c_void_p:
        create = self._op("VarHandleOp", [], shared_name=_ANONYMOUS)
        self._call("TFE_OpSetAttrType", create, b"dtype", dtype)
        self._checked("TFE_OpSetAttrShape", create, b"shape", _int64s(shape), len(shape))
        (handle,) = self.execute(create, 1)
        value = self.tensor(dtype, shape, data)
        self.execute(self._op("AssignVariableOp", [handle, value]), 0)
        self.release([value])  # or the first update would copy it
        return handle

    def function(self, name: str, inputs: Sequence[c_void_p]) -> c_void_p:
        return self._op(name, inputs, executor_type=b"", config_proto=self._config)

    def _op(self, name: str, inputs: Sequence[c_void_p], **attributes: bytes) -> c_void_p:
        op = self._checked("TFE_NewOp", self._context, name.encode())
        for handle in inputs:
            self._checked("TFE_OpAddInput", op, handle)
        for key, value in attributes.items():
            self._call("TFE_OpSetAttrString", op, key.encode(), value, c_size_t(len(value)))
        return op

    def execute(self, op: c_void_p, outputs: int) -> list[c_void_p]:
        results = (c_void_p * outputs)()
        self._checked("TFE_Execute", op, results, ctypes.byref(c_int(outputs)))
        self._call("TFE_DeleteOp", op)
        return [c_void_p(result) for result in results]

    def release(self, handles: Sequence[c_void_p]) -> None:
        for handle in handles:
            self._call("TFE_DeleteTensorHandle", handle)


def _int64s(values: Sequence[int]) -> ctypes.Array[c_int64]:
    return (c_int64 * len(values))(*values)


def replay(runtime: Runtime, call: dict[str, Any], blobs: Path, times: int) -> None:
    for function in call["functions"]:
        runtime.define((blobs / function).read_bytes())
    inputs = []
    for item in call["inputs"]:
        make = runtime.variable if item["variable"] else runtime.tensor
        inputs.append(make(item["dtype"], item["shape"], (blobs / item["data"]).read_bytes()))
    for _ in range(times):
        op = runtime.function(call["function"], inputs)
        mark(f"begin {call['name']}")
        results = runtime.execute(op, call["outputs"])
        mark("end")
        runtime.release(results)
    runtime.release(inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensorflow", type=Path, required=True, help="the package's folder")
    parser.add_argument("--library", type=Path)
    parser.add_argument("--times", type=int, required=True)
    parser.add_argument("calls", type=Path, nargs="+")
    options = parser.parse_args()
    runtime = None
    for path in options.calls:
        call = json.loads(path.read_text())
        runtime = runtime or Runtime(options.tensorflow, options.library, bytes.fromhex(call["config"]))
        replay(runtime, call, path.with_name("blobs"), options.times)


if __name__ == "__main__":
    main()
