from pathlib import Path
from typing import Any

from spack_repo.fxstack.build_systems.directives import (
    local_version,
    stack_depends_on,
    wheel_variant,
)
from spack_repo.fxstack.build_systems.python import StackPythonPackage
from spack_repo.fxstack.build_systems.sdist import compiled_depends_on
from spack_repo.fxstack.logic import samples, stacks

from spack.package import Executable, depends_on, license, working_dir

_STACKS = [stack for stack in stacks.every() if stack.is_vendors]


class FxSamples(StackPythonPackage):
    """The samples of Fujitsu's manual: ResNet, BERT, Mask R-CNN and OpenNMT.

    Each is upstream's code, unchanged. The commands are fxstack-resnet, fxstack-bert-*,
    fxstack-mask-rcnn* and OpenNMT's own onmt-*.
    """

    homepage = "https://github.com/tensorflow/models"

    license("Apache-2.0")

    local_version({stack.name: "1" for stack in _STACKS})
    for _name in samples.SAMPLES:
        stack_depends_on(f"fx-{_name}-source", type="build")

    wheel_variant("Take TensorFlow, Addons and pyonmttok as wheels")

    # Nothing is compiled here, but %fj passes from this recipe to those that it needs.
    depends_on("c", type="build")
    depends_on("cxx", type="build")
    stack_depends_on("fx-wheels", type="run")  # with OpenNMT-tf, lvis, tf-slim and Hub
    for _name in ("numpy", "scipy", "sdists", "sample-sdists", "sentencepiece"):
        compiled_depends_on(f"fx-{_name}")
    stack_depends_on("fx-tensorflow-wheel", when="+wheel", type="run")
    for _name in ("tensorflow", "tensorflow-addons", "pyonmttok"):
        compiled_depends_on(f"fx-{_name}", when="~wheel")
    for _stack in _STACKS:
        # What a protoc generates needs a run-time library that is no older.
        for _entry in _stack.locked(_stack.platforms[0]):
            if _entry["name"] == "protobuf":
                depends_on(f"protobuf@3.12:{_entry['version']}", when=_stack.when, type="build")

    import_modules = ("pyonmttok", "tensorflow_addons")

    def install(self, spec: Any, prefix: Any) -> None:
        launcher = Path(self.package_dir, "launcher.py").read_text()
        for name in samples.SAMPLES:
            source = Path(spec[f"fx-{name}-source"].prefix)
            samples.install(name, source, Path(prefix), self.interpreter.path, launcher)
        share = Path(prefix, samples.SHARE)
        with working_dir(str(share / "mask-rcnn/research")):
            Executable(spec["protobuf"].prefix.bin.protoc)(*samples.protoc_arguments(Path.cwd()))
        # Or each rank would compile them at each start. Some unused files are Python 2.
        self.interpreter("-m", "compileall", "-qq", str(share), fail_on_error=False)

    def _starts(self, command: str, option: str) -> None:
        """A program lists its options only after all its imports, and then exits with 1."""
        program = Executable(self.prefix.bin.join(command))
        quiet = {**self.test_environment, "MPLCONFIGDIR": str(Path.cwd())}
        if option not in program("--helpfull", output=str, ignore_errors=1, extra_env=quiet):
            raise RuntimeError(f"{command} does not start")

    def test_resnet(self) -> None:
        """Start ResNet"""
        self._starts("fxstack-resnet", "--resnet_size")

    def test_bert(self) -> None:
        """Start BERT's programs"""
        self._starts("fxstack-bert-pretraining", "--input_files")
        self._starts("fxstack-bert-pretraining-data", "--masked_lm_prob")
        self._starts("fxstack-bert-finetuning", "--input_meta_data_path")
        self._starts("fxstack-bert-finetuning-data", "--fine_tuning_task_type")

    def test_mask_rcnn(self) -> None:
        """Start Mask R-CNN's programs"""
        self._starts("fxstack-mask-rcnn", "--pipeline_config_path")
        self._starts("fxstack-mask-rcnn-data", "--train_image_dir")

    def test_opennmt(self) -> None:
        """Build a vocabulary with OpenNMT's tokenizer"""
        Path("corpus.txt").write_text("Hello, world\n")
        Path("tokenizer.yml").write_text("mode: aggressive\n")
        build = Executable(self.spec["fx-wheels"].prefix.bin.join("onmt-build-vocab"))
        options = ("--tokenizer_config=tokenizer.yml", "--save_vocab=vocabulary.txt")
        build(*options, "corpus.txt", extra_env=self.test_environment)
        if not {"Hello", ",", "world"} <= set(Path("vocabulary.txt").read_text().split()):
            raise RuntimeError("OpenNMT's vocabulary lacks words of the corpus")
