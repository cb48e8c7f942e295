"""What --signature and --cut can name in a model."""

from typing import Any

from mcugen.frontend.model import Model
from mcugen.frontend.selection import results_of
from mcugen.report.terminal import print_table


def contents(model: Model) -> dict[str, Any]:
    """The tensors are those that the first subgraph computes, with the types and shapes that the file stores."""
    return {
        "signatures": [
            {
                "name": each.name,
                "subgraph": each.subgraph,
                "inputs": list(each.input_names.values()),
                "outputs": list(each.output_names.values()),
            }
            for each in model.signatures
        ],
        "tensors": [
            {"cut": f"#{index}", "operator": operator.name, "name": x.name, "dtype": x.type, "shape": list(x.shape)}
            for index, operator in enumerate(model.subgraphs[0].operators)
            for x in results_of(operator)
        ],
    }


def print_contents(report: dict[str, Any]) -> None:
    if signatures := report["signatures"]:
        print()
        rows = ((each["name"], ", ".join(each["inputs"]), ", ".join(each["outputs"])) for each in signatures)
        print_table(["Signature", "Inputs", "Outputs"], rows)
    if tensors := report["tensors"]:
        print()
        table = (
            (x["cut"], x["operator"], f"{x['dtype']}[{'x'.join(map(str, x['shape']))}]", x["name"]) for x in tensors
        )
        print_table(["--cut", "Operator", "Result", "Tensor"], table)
