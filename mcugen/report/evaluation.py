"""Accuracy and the confusion matrix, for the terminal."""

from typing import Any

from mcugen.report.terminal import counted, print_facts, print_table

_WIDEST_MATRIX = 20  # classes
_LISTED_MISTAKES = 10


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def print_evaluation(report: dict[str, Any]) -> None:
    print_facts(
        [("Accuracy", f"{report['accuracy']:.2%}: {report['correct']:,} of {counted(report['count'], 'input')}")]
    )
    if report["ties"]:
        print_facts([("Ties", f"in {counted(report['ties'], 'input')}, the first of several top scores counts")])
    classes, confusion = report["classes"], report["confusion"]
    has_matrix = len(classes) <= _WIDEST_MATRIX
    if not has_matrix:
        _print_mistakes([entry["name"] for entry in classes], confusion)
    print("\nEach row is a true class, and each numbered column a predicted one.\n" if has_matrix else "")
    predicted = [str(entry["index"]) for entry in classes] if has_matrix else []
    rows = [
        (
            f"{entry['index']}" + f" {entry['name']}" * (entry["name"] != str(entry["index"])),
            *(count or "." for count in counts[: len(predicted)]),
            entry["count"],
            percent(entry["recall"]),
            percent(entry["precision"]),
        )
        for entry, counts in zip(classes, confusion, strict=True)
    ]
    numbers = [*predicted, "Inputs", "Recall", "Precision"]
    print_table(["Class", *numbers], rows, numeric=numbers, spare=["Inputs", "Precision"])


def _print_mistakes(names: list[str], confusion: list[list[int]]) -> None:
    mistakes = [
        (count, f"{names[true]} taken for {names[predicted]}")
        for true, row in enumerate(confusion)
        for predicted, count in enumerate(row)
        if count and true != predicted
    ]
    commonest = sorted(mistakes, key=lambda mistake: -mistake[0])[:_LISTED_MISTAKES]
    print_facts(("" if rank else "Mistakes", f"{text}: {count:,}") for rank, (count, text) in enumerate(commonest))
