"""The outcome rates of AAPOR's Standard Definitions."""


def outcome_rates(
    *,
    complete: float,
    partial: float,
    refusal: float,
    noncontact: float,
    other: float,
    nonrespondent: float,
    unknown: float,
    ineligible: float,
) -> dict[str, float]:
    """From the counts or weights of the dispositions.

    `e`, the eligible share of the unknown cases, is that of the known ones. The rates of cooperation, refusal
    and contact need every nonrespondent's reason, and are left out without it.
    """
    interviews = complete + partial
    contacted = interviews + refusal + other
    eligible = contacted + noncontact + nonrespondent
    e = eligible / (eligible + ineligible)
    bases = eligible + unknown, eligible + e * unknown, eligible
    series = {"RR": [top / base for base in bases for top in (complete, interviews)]}
    if not nonrespondent:
        able = contacted - other
        series["COOP"] = [top / base for base in (contacted, able) for top in (complete, interviews)]
        series["REF"] = [refusal / base for base in bases]
        series["CON"] = [contacted / base for base in bases]
    rates = {f"{name}{n}": rate for name, found in series.items() for n, rate in enumerate(found, 1)}
    return rates | {"e": e}
