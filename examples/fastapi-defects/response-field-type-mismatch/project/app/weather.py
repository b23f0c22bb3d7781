from statistics import fmean

CELSIUS = {
    "ridge": [-2.0, 1.5, 5.0],
    "valley": [8.0, 10.0, 12.0],
}


def summarise(station: str) -> dict[str, object]:
    samples = CELSIUS[station]
    return {
        "station": station,
        "samples": len(samples),
        "lowest": min(samples),
        "highest": max(samples),
        "mean": round(fmean(samples), 1),
    }
