"""Mask R-CNN by the Object Detection API's model_main_tf2.py."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from fxstack._core.files import Json
from fxstack._runtime.samples.job import Input, Job
from fxstack._runtime.samples.upstream import code, logs
from fxstack._runtime.samples.vision import order, records

_COCO_CLASSES = 90
_CLIP = 10.0


def load(values: Json, deployed: Path, ranks: int) -> Input:
    code.MASK_RCNN.find()
    if not values["data"]:
        return Input(None, values["steps"], 1, {"data": "shapes"})
    data = records.checked(Path(values["data"]))
    per_epoch = order.steps_per_epoch(len(data.places), values, ranks)
    return Input(data, values["steps"], per_epoch, {"data": data.identity})


def run(job: Job) -> Json:
    code.default_threads(job.values, openmp=22, inter=1, intra=22)
    code.MASK_RCNN.enter()
    from fxstack._runtime.samples.upstream.session import start

    with start(job, logs.maskrcnn) as session:
        _import_lvis_without_opencv()
        from google.protobuf import json_format  # type: ignore[import-untyped]
        from object_detection import exporter_lib_v2
        from object_detection.protos import pipeline_pb2

        pipeline = json_format.ParseDict(_pipeline(job), pipeline_pb2.TrainEvalPipelineConfig())
        (session.scratch / "pipeline.config").write_text(str(pipeline))
        loop, folder = _patch(session), session.checkpoints.folder
        code.call(
            "object_detection.model_main_tf2",
            pipeline_config_path=session.scratch / "pipeline.config",
            model_dir=folder,
            num_train_steps=job.input.steps,
            checkpoint_every_n=job.values["checkpoint_every"],
            record_summaries=session.checkpoints.wanted,
        )
        loop["manager"].save()  # upstream leaves the last steps unsaved
        export = code.need(exporter_lib_v2, "export_inference_graph")
        trained = session.finish(
            [variable.numpy() for variable in loop["detection_model"].trainable_variables],
            "coco" if job.input.content else "shapes",
            lambda target: export("image_tensor", pipeline, str(folder), str(target)),
        )
        return session.comm.result({"train": trained})


def _import_lvis_without_opencv() -> None:
    """Upstream imports lvis for a metric, and lvis imports OpenCV only to draw."""
    if importlib.util.find_spec("lvis") and not importlib.util.find_spec("cv2"):
        sys.modules["cv2"] = ModuleType("cv2")
        importlib.import_module("lvis")
        del sys.modules["cv2"]


def _patch(session: Any) -> Json:
    """Returns what will hold the training loop's local names."""
    import tensorflow as tf
    from object_detection import model_lib_v2, model_main_tf2
    from object_detection.builders import dataset_builder

    from fxstack._runtime.samples.upstream.checkpoints import KEEP

    job, checkpoints = session.job, session.checkpoints
    loop: Json = {}

    def read(*_: object, **__: object) -> Any:
        """Upstream shuffles files before it deals them out, so ranks with their own seeds would overlap."""
        examples = records.examples(job.input.content, job.values, job.rank, job.ranks, session.first_step)
        options = tf.data.Options()  # one thread, as the vendor's: more would fight oneDNN's for the cores
        options.experimental_threading.private_threadpool_size = 1
        options.experimental_threading.max_intra_op_parallelism = 1
        return session.dataset(examples, tf.string, ()).with_options(options)

    def begin(**names: Any) -> None:
        loop.update(names)
        optimizer, step, save = loop["optimizer"], loop["global_step"], loop["manager"].save
        session.distribute(optimizer, _CLIP)
        loop["train"].get_concrete_function(loop["batches"])  # creates the variables, and restores rank 0's
        session.broadcast(loop["detection_model"], optimizer)
        session.comm.broadcast([step])

        def save_if_new() -> None:
            if checkpoints.wanted and int(step) > checkpoints.step:
                save()
                checkpoints.record(int(step))

        loop["manager"].save = save_if_new

    code.replace(dataset_builder, "read_dataset", read)
    # Mirrored variables would serve nothing on one CPU.
    code.edit(model_main_tf2, "main", {".MirroredStrategy()": '.OneDeviceStrategy("/cpu:0")'})
    model_lib_v2.begin_with_horovod = begin
    first = "train_input_iter = iter(train_input)"
    names = ", ".join(f"{name}={name}" for name in ("detection_model", "optimizer", "global_step", "manager"))
    changes = {
        first: f"{first}; begin_with_horovod({names}, train=_dist_train_step, batches=train_input_iter)",
        "logged_step >= 100": "logged_step >= 1",
        "checkpoint_max_to_keep=7": f"checkpoint_max_to_keep={KEEP}",
    }
    code.edit(model_lib_v2, "train_loop", changes)
    return loop


def _pipeline(job: Job) -> Json:
    """The vendor's values. The backbone is ResNet-50 also when light, since upstream has none smaller."""
    values, data = job.values, job.input.content
    proposals, sampled, depth = (16, 8, 32) if values["network"] == "light" else (300, 64, 0)
    side, levels = values["image_size"], {"min_level": 2, "max_level": 6}

    def layers(op: str, decay: float = 0.0, deviation: float = 0.01, **others: object) -> Json:
        start = {"truncated_normal_initializer": {"stddev": deviation}}
        return {
            "op": op,
            "regularizer": {"l2_regularizer": {"weight": decay}},
            "initializer": start,
            **others,
        }

    normalized = {"activation": "RELU_6", "batch_norm": {"scale": True, "decay": 0.997, "epsilon": 0.001}}
    glorot = {"variance_scaling_initializer": {"factor": 1.0, "uniform": True, "mode": "FAN_AVG"}}
    anchors = {"anchor_scale": 4.0, "aspect_ratios": [1.0, 2.0, 0.5], "scales_per_octave": 2}
    kept = {"iou_threshold": 0.6, "max_detections_per_class": 100, "max_total_detections": 300}
    model = {
        "num_classes": max([_COCO_CLASSES, *(data.categories if data else ())]),
        "number_of_stages": 3,
        "image_resizer": {"fixed_shape_resizer": {"height": side, "width": side}},
        "feature_extractor": {
            "type": "faster_rcnn_resnet50_fpn_keras",
            "fpn": levels,
            "conv_hyperparams": layers("CONV", 0.0004, 0.03, **normalized),
            "override_base_feature_extractor_hyperparams": True,
        },
        "first_stage_anchor_generator": {
            "multiscale_anchor_generator": {**levels, **anchors, "normalize_coordinates": False}
        },
        "first_stage_box_predictor_conv_hyperparams": layers("CONV"),
        **({"first_stage_box_predictor_depth": depth} if depth else {}),
        "first_stage_nms_iou_threshold": 0.7,
        "first_stage_max_proposals": proposals,
        "first_stage_localization_loss_weight": 2.0,
        "initial_crop_size": 14,
        "maxpool_kernel_size": 2,
        "maxpool_stride": 2,
        "second_stage_batch_size": sampled,
        "second_stage_box_predictor": {
            "mask_rcnn_box_predictor": {
                "predict_instance_masks": True,
                "mask_height": 33,
                "mask_width": 33,
                "mask_prediction_conv_depth": depth,  # 0 leaves it to upstream
                "mask_prediction_num_conv_layers": 4,
                "fc_hyperparams": layers("FC", initializer=glorot),
                "conv_hyperparams": layers("CONV"),
            }
        },
        "second_stage_post_processing": {"batch_non_max_suppression": kept, "score_converter": "SOFTMAX"},
        "second_stage_localization_loss_weight": 2.0,
        "second_stage_mask_prediction_loss_weight": 4.0,
    }
    rate = {"constant_learning_rate": {"learning_rate": values["rate"]}}
    return {
        "model": {"faster_rcnn": model},
        "train_config": {  # without clipping, which must follow the averaging of gradients
            "batch_size": values["batch"],
            "optimizer": {"momentum_optimizer": {"learning_rate": rate}, "use_moving_average": False},
            "data_augmentation_options": [{"random_horizontal_flip": {}}],
        },
        "train_input_reader": {
            "tf_record_input_reader": {"input_path": ["fxstack"]},  # must be given, and is not read
            "load_instance_masks": True,
            "mask_type": "PNG_MASKS",
        },
    }
