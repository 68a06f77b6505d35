from pathlib import Path
from typing import Any

from spack_repo.fxstack.build_systems.directives import locked_version
from spack_repo.fxstack.build_systems.sdist import SdistPackage

from spack.package import depends_on, license, requires

_ECHO = """
import concurrent.futures, grpc
server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
methods = {"Reverse": grpc.unary_unary_rpc_method_handler(lambda data, _: data[::-1])}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", methods)])
address = "127.0.0.1:%d" % server.add_insecure_port("127.0.0.1:0")
server.start()
with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
    assert channel.unary_unary("/Test/Reverse")(b"abc", timeout=60) == b"cba"
server.stop(0)
"""


class FxGrpcio(SdistPackage):
    """gRPC for Python, which TensorFlow and TensorBoard import."""

    homepage = "https://grpc.io"

    license("Apache-2.0")

    locked_version("grpcio")

    depends_on("cxx", type="build")

    requires(
        "%c,cxx=gcc",
        msg="grpcio gives -std=c++11 to C files and -std=gnu99 to C++ files, "
        "which only GCC accepts",
    )

    import_modules = ("grpc",)

    def install(self, spec: Any, prefix: Any) -> None:
        variables = {"GRPC_PYTHON_BUILD_EXT_COMPILER_JOBS": str(self.jobs)}
        self.compile_and_install(Path(self.stage.source_path), variables)

    def test_call(self) -> None:
        """Make a call to a server on loopback"""
        self.run_python(_ECHO)
