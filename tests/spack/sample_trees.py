"""Small git repositories with the layout of those that no registry carries.

They hold what the recipes touch: paths, CMake's options, variables, and imports.
"""

import os
import shutil
import subprocess
from pathlib import Path

_PROGRAM = """
from absl import app, flags
import official
{imports}
flags.DEFINE_string("{option}", None, "")
if __name__ == "__main__":
    app.run(lambda arguments: print(official.TREE, flags.FLAGS.{option}, *arguments[1:]))
"""
_DETECTION = """
import dataclasses, typing
from lvis import results
import nets
from object_detection.protos import pipeline_pb2
assert pipeline_pb2.TrainEvalPipelineConfig(model={"name": "a"}).SerializeToString()
dataclasses.make_dataclass("Config", [("size", typing.Optional[int])])
"""
_PROTO = 'syntax = "proto2";\npackage object_detection.protos;\n'


def _models(tree: str, programs: dict[str, str], imports: str) -> dict[str, str]:
    files = {path: _PROGRAM.format(option=option, imports=imports) for path, option in programs.items()}
    return {"LICENSE": "", "official/__init__.py": f"TREE = {tree!r}", **files}


TREES = {
    "resnet": _models("resnet", {"official/r1/resnet/imagenet_main.py": "resnet_size"}, "import psutil"),
    "bert": _models(
        "bert",
        {
            "official/nlp/bert/run_pretraining.py": "input_files",
            "official/nlp/bert/run_classifier.py": "input_meta_data_path",
            "official/nlp/data/create_pretraining_data.py": "masked_lm_prob",
            "official/nlp/data/create_finetuning_data.py": "fine_tuning_task_type",
        },
        "import gin, sentencepiece",
    ),
    "mask-rcnn": {
        **_models(
            "mask-rcnn",
            {
                "research/object_detection/model_main_tf2.py": "pipeline_config_path",
                "research/object_detection/dataset_tools/create_coco_tf_record.py": "train_image_dir",
            },
            _DETECTION,
        ),
        "research/object_detection/protos/model.proto": _PROTO
        + "message Model { optional string name = 1; }",
        "research/object_detection/protos/pipeline.proto": _PROTO
        + 'import "object_detection/protos/model.proto";\n'
        + "message TrainEvalPipelineConfig { optional Model model = 1; }",
        "research/slim/nets/__init__.py": "",
        "research/slim/old.py": "print 'Python 2'",
        "research/unrelated/main.py": "",
    },
    "tokenizer": {
        "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.1.0)
project(OpenNMTTokenizer)
include(GNUInstallDirs)
set(CMAKE_CXX_STANDARD 17)
find_package(Threads)
add_library(OpenNMTTokenizer SHARED src/Tokenizer.cc)
target_include_directories(OpenNMTTokenizer PUBLIC ${SP_INCLUDE_DIR})
target_link_libraries(OpenNMTTokenizer ${SP_LIBRARY} ${SP_TRAIN_LIBRARY} ${CMAKE_THREAD_LIBS_INIT})
if(NOT LIB_ONLY)
  add_subdirectory(cli)
endif()
install(TARGETS OpenNMTTokenizer LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES include/onmt/Tokenizer.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/onmt)
""",
        "include/onmt/Tokenizer.h": "int learn(const char *options, const char *model);\n",
        "src/Tokenizer.cc": """
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>
int learn(const char *options, const char *model) {
  sentencepiece::SentencePieceProcessor processor;
  bool ok = sentencepiece::SentencePieceTrainer::Train(options).ok() && processor.Load(model).ok();
  return ok ? processor.GetPieceSize() : -1;
}
""",
        "bindings/python/Python.cc": """
#include <pybind11/pybind11.h>
#include <onmt/Tokenizer.h>
PYBIND11_MODULE(pyonmttok, module) { module.def("learn", &learn); }
""",
        "bindings/python/setup.py": """
import os, pybind11, setuptools
root = os.environ["TOKENIZER_ROOT"]
binding = setuptools.Extension(
    "pyonmttok",
    ["Python.cc"],
    include_dirs=[pybind11.get_include(), root + "/include"],
    library_dirs=[root + "/lib"],
    libraries=["OpenNMTTokenizer"],
)
setuptools.setup(name="pyonmttok", version="1.18.3", setup_requires=["pytest-runner"], ext_modules=[binding])
""",
    },
}


def commit(name: str, folder: Path) -> dict:
    """Make the repository, with the same commit each time. Returns its part of a stack's source."""
    shutil.rmtree(folder, ignore_errors=True)
    for path, text in TREES[name].items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    fixed = {"NAME": "Test", "EMAIL": "test@example.org", "DATE": "2020-01-01T00:00:00Z"}
    variables = {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in fixed.items()}
    variables.update(PATH=os.environ["PATH"], GIT_CONFIG_NOSYSTEM="1")
    for command in ("init --quiet", "add .", "commit --quiet --message=Tree", "rev-parse HEAD"):
        output = subprocess.check_output(["git", *command.split()], cwd=folder, env=variables, text=True)
    return {"git": folder.as_uri(), "commit": output.strip()}
