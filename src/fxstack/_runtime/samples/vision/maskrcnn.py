"""The Model Garden's Mask R-CNN, set as near to the vendor's Object Detection API model as it goes."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
import tf_keras

from fxstack._core.files import Json
from fxstack._runtime.samples import garden, large
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.vision import records, shapes
from fxstack._runtime.samples.vision.feed import Feed

_COCO_CLASSES = 90  # also for the shapes, so that a step costs the same
_STRIDE = 64  # of the pyramid's top level; the Garden pads images to a multiple
_PARTS = ("rpn_score_loss", "rpn_box_loss", "frcnn_cls_loss", "frcnn_box_loss", "mask_loss")
_ANSWERS = ("num_detections", "detection_boxes", "detection_classes", "detection_scores", "detection_masks")


def run(job: Job) -> Json:
    garden.load()
    from official.vision.configs.maskrcnn import MaskRCNNTask as Config
    from official.vision.ops.preprocess_ops import normalize_image
    from official.vision.tasks.maskrcnn import MaskRCNNTask

    comm = large.start(job)
    data, side = job.input.content, job.values["image_size"]
    classes = max([_COCO_CLASSES, *(data.categories if data else ())])
    padded = -(-side // _STRIDE) * _STRIDE
    config = Config()
    config.override(_settings(padded, classes, job.values["network"] == "light"))
    upstream = MaskRCNNTask(config)
    model = upstream.build_model()

    def measure(batch: Any) -> tuple[Json, Json]:
        images, labels = batch
        given = {name: labels[name] for name in ("anchor_boxes", "gt_boxes", "gt_classes", "gt_masks")}
        outputs = model(images, image_shape=labels["image_info"][:, 1], training=True, **given)
        losses = upstream.build_losses(outputs, labels)
        return {"loss": losses["total_loss"], **{name: losses[name] for name in _PARTS}}, {}

    def predict(images: Any) -> Json:
        sizes = tf.fill([tf.shape(images)[0], 2], float(side))
        images = tf.image.pad_to_bounding_box(normalize_image(images), 0, 0, padded, padded)
        outputs = model(images, image_shape=sizes, training=False)
        return {name: outputs[name] for name in _ANSWERS}

    optimizer = tf_keras.optimizers.SGD(job.values["rate"], momentum=0.9, global_clipnorm=10.0)
    decode, parse = _decoder(), _parser(side, config.model)
    example = decode(shapes.example(job.values["seed"], 0, side))["image"].numpy()[None]
    unscored = large.UnscoredExample(example, {"data": "coco" if data else "shapes"})

    def batches(first_step: int) -> Any:
        examples = records.examples(data, job.values, job.rank, job.ranks, first_step)
        parsed = feed.dataset(examples, tf.TensorSpec([], tf.string)).map(lambda each: parse(decode(each)))
        return parsed.batch(job.values["batch"], drop_remainder=True)

    with Feed() as feed:
        trained = large.train(job, comm, large.Task(model, optimizer, measure, batches, predict, unscored))
    return comm.result({"train": trained})


def _settings(side: int, classes: int, light: bool) -> Json:
    depth, filters, units, proposals, sampled = (10, 64, 256, 64, 16) if light else (50, 256, 1024, 300, 64)
    return {
        "model": {
            "num_classes": classes + 1,  # 0 is the background
            "input_size": [side, side, 3],
            "min_level": 2,
            "max_level": 6,
            "anchor": {"num_scales": 2, "aspect_ratios": [1.0, 2.0, 0.5], "anchor_size": 4.0},
            "backbone": {"resnet": {"model_id": depth}},
            "decoder": {"fpn": {"num_filters": filters}},
            "norm_activation": {"norm_momentum": 0.997, "norm_epsilon": 0.001, "use_sync_bn": False},
            "rpn_head": {"num_filters": 2 * filters},
            # "Batched" suppression is a CPU kernel. The default is a large graph, made for TPUs.
            "roi_generator": {
                "num_proposals": proposals,
                "test_num_proposals": proposals,
                "use_batched_nms": True,
            },
            "roi_sampler": {"num_sampled_rois": sampled},
            "detection_head": {"num_convs": 0, "num_fcs": 2, "fc_dims": units},
            "detection_generator": {
                "nms_version": "batched",
                "nms_iou_threshold": 0.6,
                "pre_nms_score_threshold": 0.0,
                "max_num_detections": proposals,
            },
            "mask_sampler": {"num_sampled_masks": sampled},
            "mask_roi_aligner": {"crop_size": 11},
            "mask_head": {"upsample_factor": 3, "num_filters": filters},  # 33 x 33
        },
        "losses": {
            "rpn_score_weight": sampled / 256,  # the Garden divides its 256 anchors' sum by `sampled`
            "rpn_box_weight": 2.0,
            "frcnn_box_weight": 2.0,
            "mask_weight": 4.0,
        },
    }


def _decoder() -> Any:
    from official.vision.dataloaders.tf_example_decoder import TfExampleDecoder

    return TfExampleDecoder(include_mask=True).decode


def _parser(side: int, model: Any) -> Any:
    from official.vision.dataloaders.maskrcnn_input import Parser

    levels, anchors = (model.min_level, model.max_level), model.anchor.as_dict()
    return Parser([side, side], *levels, **anchors, aug_rand_hflip=True, include_mask=True).parse_fn(True)
