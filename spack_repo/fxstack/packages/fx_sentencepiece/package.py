from pathlib import Path
from typing import Any

from spack_repo.fxstack.build_systems.directives import locked_version, pinned_resource
from spack_repo.fxstack.build_systems.sdist import SdistPackage
from spack_repo.fxstack.logic import edits

from spack.package import depends_on, license

_TRAIN = """
import sentencepiece
with open("corpus.txt", "w") as corpus:
    corpus.write("the cat sat on the mat\\nthe dog sat on the log\\n" * 20)
options = "--input=corpus.txt --model_prefix=pieces --model_type=bpe --vocab_size=24"
sentencepiece.SentencePieceTrainer.Train(options)
model = sentencepiece.SentencePieceProcessor(model_file="pieces.model")
assert model.vocab_size() == 24 and model.decode(model.encode("the cat")) == "the cat"
"""


class FxSentencepiece(SdistPackage):
    """SentencePiece: the static libraries, and the Python binding that BERT imports."""

    homepage = "https://github.com/google/sentencepiece"

    license("Apache-2.0")

    locked_version("sentencepiece")
    pinned_resource("sentencepiece", placement="library")  # the sdist has only the binding
    pinned = ("sentencepiece",)

    depends_on("cxx", type="build")
    depends_on("gmake", type="build")
    depends_on("pkgconfig", type="build")

    import_modules = ("sentencepiece",)

    def patch(self) -> None:
        # It would clone the library if pkg-config did not find it. Now that is an error.
        setup = Path(self.stage.source_path, "setup.py")
        edits.substitute(setup, r"if not is_sentencepiece_installed\(\):", "if False:")

    def install(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        source = Path(self.stage.source_path)
        options = ("-DSPM_ENABLE_SHARED=OFF", "-DSPM_ENABLE_TCMALLOC=OFF")
        self.cmake_install(source / "library", "-DCMAKE_POSITION_INDEPENDENT_CODE=ON", *options)
        self.compile_and_install(source, {"PKG_CONFIG_PATH": str(prefix.lib.pkgconfig)})

    def test_train(self) -> None:
        """Learn a vocabulary, then encode and decode with it"""
        self.run_python(_TRAIN)
