---
# Fujitsu's figures, from its manual for TensorFlow 2.2 on A64FX: one FX700 node at 2.0 GHz, built by fcc.
# None was measured by fxstack. A parameter that is left out has the sample's default, which is the vendor's.
# FX1000 is held to FX700's figure where it has none here.
format: 1
tolerance: 20%  # the manual expects speeds to vary by 10 to 20%
references:
  - {hardware: FX700, stack: tf2.2, sample: resnet50, layout: 1x12, data: synthetic,
     figures: {train.seconds_per_step: 2.2, infer.seconds_per_step: 0.8}}
  # The middles of its ranges: the high 2s to the low 3s, and 0.7 to 0.8.
  - {hardware: FX700, stack: tf2.2, sample: resnet50, layout: 4x12, data: synthetic,
     figures: {train.seconds_per_step: 3.0, infer.seconds_per_step: 0.75}}
  # It calls FX1000 about 10% faster here: the times above, divided by 1.1.
  - {hardware: FX1000, stack: tf2.2, sample: resnet50, layout: 1x12, data: synthetic,
     figures: {train.seconds_per_step: 2.0, infer.seconds_per_step: 0.727}}
  - {hardware: FX1000, stack: tf2.2, sample: resnet50, layout: 4x12, data: synthetic,
     figures: {train.seconds_per_step: 2.73, infer.seconds_per_step: 0.682}}

  # Words a second depend on the sentences and their vocabulary. The vendor's are toy-ende, given as a folder.
  - {hardware: FX700, stack: tf2.2, sample: opennmt, layout: 1x24, data: folder,
     figures: {train.max_source_words_per_second: 1350}}
  - {hardware: FX700, stack: tf2.2, sample: opennmt, layout: 2x24, data: folder,
     figures: {train.max_source_words_per_second: 2400}}

  # For two ranks it prints 9, which is one rank's: its 22 seconds are for 4 steps of 48 examples.
  - {hardware: FX700, stack: tf2.2, sample: bert-pretrain, layout: 1x24,
     figures: {train.examples_per_second: 11}}
  - {hardware: FX700, stack: tf2.2, sample: bert-pretrain, layout: 2x24,
     figures: {train.examples_per_second: 18}}
  # The same here: its 54 seconds are for 10 steps of 48.
  - {hardware: FX700, stack: tf2.2, sample: bert-finetune, layout: 1x24,
     figures: {train.examples_per_second: 11}}
  - {hardware: FX700, stack: tf2.2, sample: bert-finetune, layout: 2x24,
     figures: {train.examples_per_second: 18}}

  - {hardware: FX700, stack: tf2.2, sample: maskrcnn, layout: 1x24, data: coco,
     figures: {train.seconds_per_step: 4}}
  - {hardware: FX700, stack: tf2.2, sample: maskrcnn, layout: 2x24, data: coco,
     figures: {train.seconds_per_step: 4}}
