"""What quantising did to each layer."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import nn

from ferrule._files import FilePath
from ferrule.torch._fusion import fused_methods
from ferrule.torch._linear import Findings, Linear
from ferrule.torch._modules import check_model, is_float_layer, obstacles

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Row:
    name: str
    in_features: int
    out_features: int
    precision: str
    bytes: int
    error: float | None
    """Relative: on the calibration data, or else on normal noise."""
    outliers: int | None
    """Input features of more than six times the median RMS. None without calibration."""
    input_max: float | None
    fused: str
    note: str


def _size(count: int) -> str:
    return f"{count / 1e6:,.2f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def _shown(name: str) -> str:
    return (name or "(the model)") if name.isprintable() else repr(name)


def _cells(row: Row) -> list[str]:
    return [
        _shown(row.name),
        f"{row.in_features} -> {row.out_features}",
        row.precision + (", static" if row.input_max is not None else ""),
        _size(row.bytes),
        "-" if row.error is None else f"{row.error:.2%}",
        "-" if row.outliers is None else str(row.outliers),
        row.fused,
        row.note,
    ]


class Report:
    """Prints as a table. `layers` has its rows, and `plot` draws what calibration saw."""

    def __init__(self, model: nn.Module) -> None:
        fused = {
            layer: extras
            for module in model.modules()
            for method in fused_methods(module)
            for layer, extras in method.fusions().items()
        }
        blocked = obstacles(model)
        self.layers: list[Row] = []
        self._findings: dict[str, Findings] = {}
        held, replaced = {}, 0
        for name, module in model.named_modules():
            if isinstance(module, Linear):
                layer, findings = module.layer, module.findings
                self._findings[name] = findings
                facts = (
                    layer.weight_dtype,
                    layer.nbytes,
                    findings.error,
                    findings.outliers,
                    layer.input_max,
                )
                self.layers.append(
                    Row(
                        name,
                        module.in_features,
                        module.out_features,
                        *facts,
                        fused.get(module, ""),
                        findings.reason,
                    )
                )
                if layer not in held:
                    held[layer] = layer.nbytes
                    replaced += (
                        (module.in_features + (module.bias is not None))
                        * module.out_features
                        * module.weight.element_size()
                    )
            elif is_float_layer(module) and not isinstance(module, nn.LazyLinear):
                self.layers.append(_float_row(name, module, blocked.get(module)))
        self.bytes = sum(held.values())
        """Of the quantised layers."""
        self.float_bytes = replaced
        """What those took before."""
        self.other_bytes = sum(
            t.nbytes for t in (*model.parameters(), *model.buffers()) if not nn.parameter.is_lazy(t)
        )
        """Of the model's other parameters and buffers."""

    def __repr__(self) -> str:
        table = [
            ["Layer", "Shape", "Precision", "Bytes", "Error", "Outliers", "Fused", "Note"],
            *map(_cells, self.layers),
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join(
                f"{cell:{side}{width}}"
                for cell, side, width in zip(cells, "<<<>>><<", widths, strict=True)
            ).rstrip()
            for cells in table
        ]
        lines += [
            "",
            f"Total: {len(self._findings)} of {len(self.layers)} layers quantised, from "
            f"{_size(self.float_bytes)} to {_size(self.bytes)}. "
            f"The whole model takes {_size(self.bytes + self.other_bytes)}.",
        ]
        if any(row.error is not None and row.outliers is None for row in self.layers):
            lines.append(
                "Where calibration has counted no outliers (-), the error is on normal noise."
            )
        return "\n".join(lines)

    def plot(self, path: FilePath | None = None) -> "Figure":
        """Each observed input's magnitudes, as its layer scales them, with any static clip."""
        seen = [
            (row, histogram)
            for row in self.layers
            if (histogram := self._findings.get(row.name, Findings()).histogram)
        ]
        if not seen:
            raise ValueError("plot: no input was observed; quantize with calibration= first")
        from ferrule._plot import new_figure

        columns = min(len(seen), 4)
        rows = math.ceil(len(seen) / columns)
        figure = new_figure(3.2 * columns, 1.9 * rows + 0.4)
        for index, (row, (counts, edges)) in enumerate(seen, 1):
            axes = figure.add_subplot(rows, columns, index, yscale="log")
            step = len(counts) // 128 + 1
            merged = [counts[i : i + step].sum() for i in range(0, len(counts), step)]
            axes.stairs(merged, [*edges[:-1:step], edges[-1]], fill=True)
            if row.input_max is not None:
                axes.axvline(row.input_max, color="C3", label=f"clip {row.input_max:.3g}")
                axes.legend(fontsize="x-small", loc="upper right")
            axes.set_title(
                f"{_shown(row.name)}\n{row.precision}, error {row.error:.2%}",
                fontsize="x-small",
                parse_math=False,
            )
            axes.tick_params(labelsize="x-small")
        figure.supxlabel("Magnitude of the input", fontsize="small")
        figure.supylabel("Count", fontsize="small")
        if path is not None:
            figure.savefig(path)
        return figure


def _float_row(name: str, module: nn.Module, obstacle: str | None) -> Row:
    sizes = [
        getattr(module, key)
        for key in (
            ("in_features", "out_features") if isinstance(module, nn.Linear) else ("nx", "nf")
        )
    ]
    parameters = list(module.parameters())
    precision = str(parameters[-1].dtype).removeprefix("torch.") if parameters else ""
    note = f"left alone: {obstacle}" if obstacle else "left alone"
    return Row(
        name,
        sizes[0],
        sizes[1],
        precision,
        sum(p.nbytes for p in parameters),
        None,
        None,
        None,
        "",
        note,
    )


def report(model: nn.Module) -> Report:
    """Each linear layer's precision, memory, error and outliers, and the totals."""
    check_model("report", model)
    return Report(model)
