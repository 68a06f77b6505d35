"""hvd.load_model takes every file, and says what a file does not hold. matrix.py has those that hold all."""

from pathlib import Path

from support import (
    slow,
    IS_OLD,
    assert_same_on_all_ranks,
    compiled,
    fit,
    folder,
    hvd_keras,
    keras,
    keras2,
    legacy,
    make_model,
    new_stack,
    printed_errors,
    set_policy,
)


def reloaded(model, name, **options):
    """The model as loaded, and what loading said."""
    with folder() as path, printed_errors() as errors:
        model.save(f"{path}/{name}")
        return hvd_keras.load_model(Path(path, name), **options), errors.getvalue()


@new_stack
@keras2
def test_a_keras_file_lacks_a_legacy_optimizers_state():
    model = compiled(legacy.Adam())
    fit(model)
    model, said = reloaded(model, "model.keras")
    assert "starts again at step 0" in said
    fit(model)
    assert isinstance(model.optimizer, legacy.Adam)
    assert_same_on_all_ranks(model.get_weights())


@slow
@keras2
def test_only_a_saved_model_holds_the_loss_scale():
    set_policy("mixed_float16")
    model = make_model(sparse=False)
    model.compile(hvd_keras.DistributedOptimizer(keras.optimizers.Adam()), "mse")
    fit(model)
    assert "does not hold the loss scale" in reloaded(model, "model.h5")[1]
    assert "hvd.load_model" not in reloaded(model, "model")[1]


@slow
@keras2
def test_the_state_of_an_optimizer_for_other_weights_is_not_dropped_in_silence():
    model = compiled(keras.optimizers.Adam())
    fit(model)
    model.layers[1].trainable = False
    for name in ["model.h5"] if IS_OLD else ["model.h5", "model.keras", "model"]:
        assert "starts again at step 0" in reloaded(model, name)[1], name


@keras2
def test_an_optimizer_of_ones_own_loads_and_a_model_without_one_too():
    class Own(legacy.SGD):
        pass

    model = compiled(Own(momentum=0.5))
    fit(model)
    optimizer = reloaded(model, "model.h5", custom_optimizers=[Own])[0].optimizer
    assert (isinstance(optimizer, Own), hasattr(optimizer, "register_local_var")) == (True, True)
    assert reloaded(make_model(), "model.h5")[0].optimizer is None


@new_stack
@slow
def test_a_registered_optimizer_loads_without_horovod():
    @keras.saving.register_keras_serializable("site")
    class Registered(keras.optimizers.SGD):
        pass

    model = compiled(Registered(momentum=0.5))
    fit(model)
    with folder() as path:
        model.save(f"{path}/model.keras")
        optimizer = keras.models.load_model(f"{path}/model.keras").optimizer
    assert (type(optimizer), int(optimizer.iterations)) == (Registered, 2)
