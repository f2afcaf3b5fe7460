"""A synthetic labelled questionnaire in the style of the European Social Survey."""

import numpy as np
import pandas as pd

NO_ANSWERS = {6: "Not applicable", 7: "Refusal", 8: "Don't know", 9: "No answer"}
AGREE = ["Agree strongly", "Agree", "Neither agree nor disagree", "Disagree", "Disagree strongly"]
LIKE_ME = [
    "Very much like me",
    "Like me",
    "Somewhat like me",
    "A little like me",
    "Not like me",
    "Not at all",
]
EDUCATION = ["Lower secondary or less", "Upper secondary", "Advanced vocational", "Tertiary"]
DECILES = [f"{letter} - decile {k}" for k, letter in enumerate("JRCMFSKPDH", 1)]


class SocialSurvey:
    def __init__(self, rows, columns, seed=0, no_answers=NO_ANSWERS):
        self.generator = random = np.random.default_rng(seed)
        self.rows, self.no_answers = rows, no_answers
        self.columns, self.wordings, self.labels = {}, {}, {}
        age, self.outlook = random.integers(15, 91, rows), random.normal(size=rows)
        self.add("essround", "ESS round", np.full(rows, 11))
        self.add("idno", "Respondent's identification number", random.permutation(rows) + 50_000)
        self.add("cntry", "Country", np.full(rows, "DK"))
        weight = random.lognormal(0, 0.3, rows)
        self.add(
            "pspwght",
            "Post-stratification weight including design weight",
            weight * random.uniform(0.5, 2, rows),
        )
        self.add("dweight", "Design weight", weight)
        self.add("pweight", "Population size weight (must be combined with dweight)", np.full(rows, 0.5))
        self.scale("ipsuces", "Important to be successful and that people recognise achievements", LIKE_ME)
        self.scale("gincdif", "Government should reduce differences in income levels", AGREE)
        self.scale("hincfel", "Feeling about household's income nowadays", ["Comfortable", "Coping", "Hard"])
        self.eleven("stfedu", "State of education in country nowadays")
        self.choice("dscrage", "Discrimination of respondent's group: age", ["Not marked", "Marked"])
        for place, ordinal in enumerate(["Second", "Third", "Fourth", "Eleventh"], 2):
            asked = 0.9 if place == 2 else 0.1 ** (place - 2)
            self.choice(
                f"gndr{place}", f"Gender of {ordinal.lower()} person in household", ["Male", "Female"], asked
            )
            years = random.integers(1935, 2023, rows)
            self.add(
                f"yrbrn{place}",
                f"Year of birth of {ordinal.lower()} person in household",
                years,
                {},
                4,
                asked,
            )
        self.choice("eiscedp", "Partner's highest level of education, ES - ISCED", EDUCATION, 0.8)
        self.choice("gndr", "Gender", ["Male", "Female"])
        self.add("agea", "Age of respondent, calculated", age, {}, 3)
        self.choice("eisced", "Highest level of education, ES - ISCED", EDUCATION, digits=2)
        self.choice("region", "Region", ["North", "Capital", "Zealand", "South", "Central"], digits=3)
        self.choice("hinctnta", "Household's total net income, all sources", DECILES, digits=2)
        self.add("wkhtot", "Total hours normally worked per week", random.poisson(37, rows), {}, 3, 0.7)
        self.add("stratum", "Sampling stratum", (psu := random.integers(0, 60, rows)) // 6 + 1)
        self.add("psu", "Primary sampling unit", psu + 1)
        self.add("inwdds", "Start of interview, day of month", random.integers(1, 29, rows))
        while (count := len(self.columns)) < columns:
            name, wording = f"item{count}", f"Opinion on matter {count}"
            [
                lambda *names: self.eleven(*names),
                lambda *names: self.scale(*names, AGREE),
                lambda *names: self.scale(*names, LIKE_ME),
                lambda *names: self.choice(*names, ["Yes", "No"], random.choice([1, 0.3])),
            ][count % 4](name, wording)
        self.frame = pd.DataFrame(self.columns)

    def add(self, name, wording, values, labels=None, digits=0, asked=1.0):
        if digits:
            codes = {int(str(code) * digits): label for code, label in self.no_answers.items()}
            inapplicable, *others = codes
            gaps = self.generator.random(self.rows) < self.generator.choice([0.001, 0.01, 0.03])
            values = np.where(gaps, self.generator.choice(others, self.rows), values)
            values = np.where(self.generator.random(self.rows) < asked, values, inapplicable)
            self.labels[name] = (codes if asked < 1 else {code: codes[code] for code in others}) | labels
        self.columns[name], self.wordings[name] = values, wording

    def points(self, count):
        leaning = self.generator.normal(0, 0.4) + 0.5 * self.outlook + self.generator.normal(size=self.rows)
        return np.round((leaning / 4 + 0.5) * (count - 1)).clip(0, count - 1).astype(int)

    def eleven(self, name, wording):
        labels = {point: str(point) for point in range(11)} | {0: "Extremely bad", 10: "Extremely good"}
        self.add(name, wording, self.points(11), labels, 2)

    def scale(self, name, wording, answers):
        self.add(name, wording, self.points(len(answers)) + 1, dict(enumerate(answers, 1)), 1)

    def choice(self, name, wording, answers, asked=1.0, digits=1):
        values = self.generator.integers(1, len(answers) + 1, self.rows)
        self.add(name, wording, values, dict(enumerate(answers, 1)), digits, asked)

    def halves(self):
        """The second is the opt-in sample."""
        return self.frame[: self.rows // 2], self.frame[self.rows // 2 :]

    def about(self):
        return {"column_labels": self.wordings, "variable_value_labels": self.labels}
