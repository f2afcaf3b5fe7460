"""What can become of a case that was drawn, in the terms of AAPOR's Standard Definitions."""

EXCLUDED = "excluded"
"""The delivered column that names the rule or disposition by which a row has no weight."""
RESPONDENTS = ("complete", "partial")
NONRESPONDENTS = ("refusal", "noncontact", "other", "nonrespondent")
UNKNOWN, INELIGIBLE = "unknown", "ineligible"
DISPOSITIONS = (*RESPONDENTS, *NONRESPONDENTS, UNKNOWN, INELIGIBLE)
TITLES = dict(
    zip(
        DISPOSITIONS,
        (
            *("Complete interview", "Partial interview"),
            *("Refusal or break-off", "Noncontact", "Other eligible nonrespondent", "Eligible nonrespondent"),
            *("Unknown eligibility", "Not eligible"),
        ),
        strict=True,
    )
)
