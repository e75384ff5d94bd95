"""The table of verdicts, and the parts of a report that many checks read."""

from shell import Json

failed: list[str] = []


def verdict(name: str, found: object, passed: bool) -> None:
    print(f"{'pass' if passed else 'FAIL'} {name}: {found}", flush=True)
    if not passed:
        failed.append(name)


def expect(name: str, found: object, wanted: object) -> None:
    verdict(name, found if found == wanted else f"{found}, and not {wanted}", found == wanted)


def emulated(name: str, figures: str) -> None:
    print(f"     {name}: {figures} (emulated)", flush=True)


def show(estimate: Json | None, scale: float = 100) -> str:
    if estimate is None:
        return "unknown"
    return f"{estimate['value'] * scale:.1f} ± {(estimate['high'] - estimate['low']) * scale / 2:.1f}"


def warnings(report: Json) -> set[str]:
    return {warning["code"] for warning in report["warnings"]}
