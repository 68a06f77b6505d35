from pathlib import Path
from typing import Any

from spack_repo.fxstack.build_systems.directives import pinned_version
from spack_repo.fxstack.build_systems.sdist import SdistPackage, compiled_depends_on

from spack.package import depends_on, license

_TOKENIZE = """
import pyonmttok
assert pyonmttok.Tokenizer("aggressive").tokenize("Hello, world")[0] == ["Hello", ",", "world"]
assert pyonmttok.SentencePieceLearner
"""


class FxPyonmttok(SdistPackage):
    """OpenNMT's tokenizer and its Python binding, which has no sdist."""

    homepage = "https://github.com/OpenNMT/Tokenizer"
    git = f"{homepage}.git"  # Spack wants one here, though it takes the version's

    license("MIT")

    pinned_version("tokenizer")
    pinned = ("tokenizer",)

    depends_on("cxx", type="build")
    depends_on("gmake", type="build")
    compiled_depends_on("fx-sentencepiece")

    import_modules = ("pyonmttok",)

    def install(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        source, pieces = Path(self.stage.source_path), spec["fx-sentencepiece"].prefix
        core, trainer = (pieces.lib.join(f"libsentencepiece{part}.a") for part in ("", "_train"))
        self.cmake_install(
            source,
            "-DLIB_ONLY=ON",  # the programs and tests need git submodules
            # If its own search fails it leaves SentencePiece out, and the binding cannot load.
            f"-DSP_INCLUDE_DIR={pieces.include}",
            f"-DSP_LIBRARY={core}",
            f"-DSP_TRAIN_LIBRARY={trainer};{core}",
        )
        self.compile_and_install(source / "bindings/python", {"TOKENIZER_ROOT": str(prefix)})

    def test_tokenize(self) -> None:
        """Split a sentence"""
        self.run_python(_TOKENIZE)
