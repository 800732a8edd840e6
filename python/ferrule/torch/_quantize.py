"""`quantize`: checks its arguments, and puts the layers in place."""

import numbers
import warnings
from collections.abc import Iterable, Mapping

from torch import nn

from ferrule.torch._attention import avoid_nested_tensors
from ferrule.torch._calibration import blaming, calibrate, progress, read_items
from ferrule.torch._choices import Choice, Rules, choose, dtype_name
from ferrule.torch._fusion import fuse
from ferrule.torch._linear import Linear
from ferrule.torch._modules import Model, check_model, copy_of, restored_on_failure, rows_of
from ferrule.torch._packed import Packed
from ferrule.torch._tuning import Outcome, Settings, tune_blind


def _check_settings(settings: Settings, dtypes: set[str | None], is_calibrated: bool) -> None:
    if settings.static and not is_calibrated:
        raise ValueError("quantize: static=True needs calibration, to find each input's range")
    if not isinstance(settings.max_error, numbers.Real):
        raise TypeError(f"quantize: max_error must be a number, not {settings.max_error!r}")
    if not settings.max_error > 0:
        raise ValueError(f"quantize: max_error must be positive, not {settings.max_error}")
    if settings.group_size is not None:
        if "int4" not in dtypes:
            raise ValueError("quantize: group_size is only for int4, and no layer is to be int4")
        dtype_name("int4", "weight_dtype", settings.group_size)


def _tune_all_blind(choices: list[Choice], settings: Settings) -> dict[Choice, Outcome]:
    """Layers whose parameters are tied share the result."""
    outcomes, made = {}, {}
    for choice in progress(choices, "Quantising", "layer"):
        module = choice.module
        key = id(module.weight), id(module.bias), rows_of(module).stride(), choice.weight_dtype
        if key not in made:
            with blaming(choice):
                made[key] = tune_blind(choice, settings)
        outcomes[choice] = made[key]
    return outcomes


def finish(model: nn.Module) -> None:
    """For a model whose layers have just been replaced."""
    avoid_nested_tensors(model)
    fuse(model)


def quantize(
    model: Model,
    weight_dtype: object = "int8",
    *,
    layers: Mapping[str, object] | None = None,
    group_size: int | None = None,
    calibration: Iterable[object] | None = None,
    static: bool = False,
    max_error: float = 0.02,
    inplace: bool = False,
) -> Model:
    """The model with Ferrule's layers in place of its linear ones. After an error it is as it was.

    `layers` maps name globs to a weight type, or to None to leave a layer alone. `calibration` is
    example inputs: tensors, tuples of arguments, or mappings. With it, each layer's features are
    balanced, and its type is raised until its relative error is at most `max_error`. `static` also
    fixes each input's scale, which otherwise is found for every row.
    """
    check_model("quantize", model)
    dtype, rules = dtype_name(weight_dtype, "weight_dtype"), Rules(layers)
    settings = Settings(group_size, static, max_error)
    _check_settings(settings, {dtype, *rules.dtypes.values()}, calibration is not None)
    items = None if calibration is None else read_items(calibration)

    result = model if inplace else copy_of(model, share_tensors=True)
    with restored_on_failure(result):
        choices = choose(result, dtype, rules)
        for choice in choices:
            if (device := rows_of(choice.module).device).type == "meta":
                raise ValueError(
                    f"quantize: layer {choice.name!r} is on {device}, and has no values"
                )
        outcomes = (
            _tune_all_blind(choices, settings)
            if items is None
            else calibrate(result, items, choices, settings)
        )
        for choice, (layer, findings) in outcomes.items():
            module = choice.module
            Linear.take_over(
                module, Packed(layer), findings, module._parameters["bias"], rows_of(module).dtype
            )
        finish(result)
    if not layers and not any(isinstance(module, Linear) for module in result.modules()):
        warnings.warn("quantize: the model has no linear layer that can be replaced", stacklevel=2)
    return result if inplace else copy_of(result, share_tensors=False)
