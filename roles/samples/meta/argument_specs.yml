---
argument_specs:
  main:
    short_description: Put the samples' data sets on the nodes
    options:
      fxstack_data_source:
        type: str
        default: ""
        description: >-
          A folder on the controller with data sets, tried before the OS package and the publisher.
      fxstack_datasets:
        type: list
        elements: str
        choices: [fashion-mnist, mnist, ding-de-en, bert-vocab, bert-weights]
        default: [fashion-mnist]
        description: >-
          The data sets to install. Fashion-MNIST is installed in any case while `fxstack_train` is true.
