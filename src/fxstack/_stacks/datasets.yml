---
# Each file is recorded uncompressed: the sources gzip the same bytes differently.
# A `publisher` that ends in .gz is unpacked. With an `archive`, it is a tar file that holds `package_folder`.
fashion-mnist:  # made and labelled by Zalando Research; MIT licence
  debian_package: dataset-fashion-mnist
  package_folder: usr/share/datasets/fashion-mnist
  publisher: http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/{file}.gz
  size: 54950048
  files:
    train-images-idx3-ubyte: c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
    train-labels-idx1-ubyte: bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
    t10k-images-idx3-ubyte: 5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
    t10k-labels-idx1-ubyte: 0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34
mnist:  # made by Yann LeCun, Corinna Cortes and Christopher Burges, from NIST's handwritten digits
  publisher: https://storage.googleapis.com/cvdf-datasets/mnist/{file}.gz  # the CVDF's mirror
  size: 54950048
  files:
    train-images-idx3-ubyte: ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db
    train-labels-idx1-ubyte: 65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5
    t10k-images-idx3-ubyte: 0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7
    t10k-labels-idx1-ubyte: ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2
ding-de-en:  # the German-English dictionary Ding, by Frank Richter; GPL 2 or later
  # The package's own copy is a snapshot that changes with its revision, so its source archive is taken.
  debian_package: trans-de-en
  package_folder: ding-1.9
  archive:  # by Debian's name
    ding_1.9.orig.tar.gz: 69a6c81fcf785a286c053a352f3201cc8671c72851615c4b707a434309b098e5
  publisher: https://ftp.tu-chemnitz.de/pub/Local/urz/ding/ding-1.9.tar.gz
  size: 24047137
  files:
    de-en.txt: 81dcbb3722f76607a583e22f9a96c56cd496562e128c847a4ddb2a6002f19444
bert-vocab:  # of BERT-Base, Cased, by Google; Apache 2.0
  publisher: "https://huggingface.co/google-bert/bert-base-cased/resolve/\
    cd5ef92a9fb2f889e972770a36d4ed042daf221e/{file}"
  size: 213450
  files:
    vocab.txt: eeaa9875b23b04b4c54ef759d03db9d1ba1554838f8fb26c5d96fa551df93d02
bert-weights:  # of the same
  publisher: "https://huggingface.co/google-bert/bert-base-cased/resolve/\
    cd5ef92a9fb2f889e972770a36d4ed042daf221e/{file}"
  size: 435755784
  files:
    model.safetensors: 1d8bdcee6021e2c25f0325e84889b61c2eb26b843eef5659c247af138d64f050
