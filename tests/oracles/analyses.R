# R survey's analyses of an exported design. tests/analysed.py runs this.
arguments <- commandArgs(trailingOnly = TRUE)
source(arguments[1])
pair <- function(fit) list(estimate = unname(coef(fit)), se = unname(as.vector(SE(fit))))
exact <- glm.control(epsilon = 1e-12, maxit = 50)
design <- update(design, smokes = as.numeric(as.character(smoker)))
earners <- subset(design, !is.na(income))
by_region <- svyby(~hours_online, ~region, design, svymean, covmat = TRUE)
chisq <- function(formula, rows) {
  test <- svychisq(formula, rows, statistic = "F")
  unname(c(test$statistic, test$parameter, test$p.value))
}
logistic <- svyglm(smokes ~ age + sex + region, design, family = quasibinomial(), control = exact)
moments <- svymean(~ age + hours_online + I(age^2) + I(hours_online^2) + I(age * hours_online), design,
                   return.replicates = TRUE)
correlation <- function(m) (m[5] - m[1] * m[2]) / sqrt((m[3] - m[1]^2) * (m[4] - m[2]^2))
effect <- function(weights, data) {
  fit <- glm(smokes ~ age + sex + region, quasibinomial(), cbind(data, w = weights / mean(weights)),
             weights = w, control = exact)
  as_if <- function(level) predict(fit, transform(data, sex = level), type = "response")
  chance <- predict(fit, data, type = "response")
  c(weighted.mean(coef(fit)["age"] * chance * (1 - chance), weights),
    weighted.mean(as_if("male") - as_if("female"), weights))
}
quantiles <- svyquantile(~ household_size + hours_online, design, c(0.25, 0.5, 0.75))
found <- list(
  domain_means = pair(by_region),
  domain_shares = pair(svyby(~smokes, ~region, subset(design, age >= 40), svymean)),
  contrast = pair(svycontrast(by_region, c(1, -1, 0, 0))),
  ratio = pair(svyratio(~income, ~household_size, earners)),
  domain_ratios = pair(svyby(~income, ~sex, earners, svyratio, denominator = ~household_size)),
  correlation = pair(withReplicates(moments, function(m) unname(correlation(m)))),
  rao_scott = list(chisq(~ smoker + sex, design), chisq(~ education + internet, design)),
  gaussian = pair(svyglm(hours_online ~ log(income) + age * sex, earners)),
  binomial = pair(logistic),
  poisson = pair(svyglm(household_size ~ age + region, design, family = quasipoisson(), control = exact)),
  wald = unname(regTermTest(logistic, ~region, method = "Wald")$Ftest[1]),
  effects = pair(withReplicates(design, effect)),
  quantiles = unname(rbind(quantiles$household_size, quantiles$hours_online))
)
jsonlite::write_json(found, arguments[2], digits = 12, pretty = TRUE)
