# Makes multilevel.csv and expected_multilevel.json. Run in this folder: Rscript multilevel.R
library(lme4)
set.seed(20)
n <- 1500
effect <- function(codes, sd) rnorm(max(codes), 0, sd)[codes]
d <- data.frame(area = sample(40, n, TRUE, (1:40)^0.7), age = sample(12, n, TRUE), job = sample(15, n, TRUE))
d$sex <- sample(2, n, TRUE)
d$wealth <- round(effect(d$area, 1), 3)
d$x <- round(rnorm(n), 3)
linear <- with(d, -0.6 + 0.4 * x + 0.3 * wealth + effect(area, 0.5) + effect(age, 0.7) + effect(job, 0.4) +
  effect(2 * area + sex, 0.5))
d$yes <- rbinom(n, 1, plogis(linear))
d$amount <- round(linear + rnorm(n, 0, 1.5), 3)
d$copies <- sample(3, n, TRUE, c(6, 2, 1))
write.csv(d, "multilevel.csv", row.names = FALSE, quote = FALSE)

d$area_sex <- factor(2 * d$area + d$sex)
terms <- ~ x + wealth + (1 | age) + (1 | job) + (1 | area) + (1 | area_sex)
names <- c("age", "job", "area", "area_sex")
results <- function(fit) list(
  sds = sapply(VarCorr(fit)[names], function(v) sqrt(v[1])), residual_sd = sigma(fit), fixed = unname(fixef(fit)),
  fixed_se = unname(sqrt(diag(chol2inv(getME(fit, "RX")))) * sigma(fit)),
  effects = lapply(ranef(fit)[names[1:3]], `[[`, 1)
)
tight <- list(rhoend = 1e-9)
linear <- lmer(update(terms, amount ~ .), d, control = lmerControl(optimizer = "bobyqa", optCtrl = tight))
logistic <- glmer(update(terms, yes ~ .), d, binomial, weights = copies, nAGQ = 0)

# glmer maximises over the fixed effects. Integrating them out adds the determinant that lme4 calls ldRX2.
parts <- glFormula(update(terms, yes ~ .), d, binomial, weights = copies)
deviance <- do.call(mkGlmerDevfun, c(parts, list(nAGQ = 0, control = glmerControl(tolPwrss = 1e-13))))
criterion <- function(theta) deviance(theta) + environment(deviance)$pp$ldRX2()
best <- minqa::bobyqa(getME(logistic, "theta"), criterion, lower = 0, control = list(rhobeg = 0.05, rhoend = 1e-7))
best <- list(par = best$par, fval = criterion(best$par), conv = best$ierr)
restricted <- mkMerMod(environment(deviance), best, parts$reTrms, parts$fr, quote(glmer()))

jsonlite::write_json(
  list(lmer = results(linear), glmer = results(logistic), glmer_restricted = results(restricted)),
  "expected_multilevel.json", digits = 6, auto_unbox = TRUE
)
