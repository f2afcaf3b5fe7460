# Makes drawn.csv, expected_nonresponse.csv and expected_nonresponse_estimates.csv. Run it in this folder.
library(survey)
set.seed(12)
n <- 720
drawn <- data.frame(
  id = 1:n, stratum = rep(1:6, each = 120), psu = rep(1:24, each = 30), weight = round(runif(n, 40, 160), 2),
  region = sample(c("East", "North", "West"), n, TRUE), urban = sample(c("No", "Yes"), n, TRUE),
  age = sample(18:85, n, TRUE), sex = sample(c("Female", "Male"), n, TRUE)
)
responds <- runif(n) < plogis(-1 + 0.03 * drawn$age - 0.6 * (drawn$urban == "Yes"))
drawn$status <- ifelse(responds, sample(c("complete", "partial"), n, TRUE, c(9, 1)),
                       sample(c("refusal", "noncontact", "other"), n, TRUE, c(5, 4, 1)))
drawn$status[runif(n) < 0.08] <- "ineligible"
drawn$status[runif(n) < ifelse(drawn$region == "West", 0.25, 0.1)] <- "unknown"
responded <- drawn$status %in% c("complete", "partial")
drawn$hours <- ifelse(responded, round(30 - 0.2 * drawn$age + rnorm(n, 0, 4), 1), NA)
drawn$sex[!responded] <- NA
write.csv(drawn, "drawn.csv", row.names = FALSE, na = "")

known <- drawn$status != "unknown"
eligible <- known & drawn$status != "ineligible"
in_classes <- function(w, kept, class) kept * w * ave(w, class, FUN = sum) / ave(w * kept, class, FUN = sum)
propensity <- function(w, kept) {
  fit <- glm(kept ~ region + urban + age, quasibinomial, cbind(drawn, kept, w = w / mean(w)), weights = w,
             control = glm.control(epsilon = 1e-14))
  predict(fit, drawn, type = "response")
}
by_model <- function(w, kept) kept * w / propensity(w, kept)
class <- interaction(drawn$region, drawn$urban)
ways <- list(
  classes = function(w) in_classes(in_classes(w, known, class) * eligible, responded, class),
  model = function(w) by_model(by_model(w, known) * eligible, responded)
)
first <- in_classes(drawn$weight, known, drawn$region) * eligible
p <- propensity(first, responded)
fifths <- cut(p, c(0, quantile(p[eligible], 1:4 / 5), 1))
ways$propensity_classes <- function(w) in_classes(in_classes(w, known, drawn$region) * eligible, responded, fifths)

frame <- as.svrepdesign(svydesign(~psu, strata = ~stratum, weights = ~weight, data = drawn), type = "JKn")
margins <- list(data.frame(sex = c("Female", "Male"), Freq = c(34000, 32000)),
                data.frame(region = c("East", "North", "West"), Freq = c(20000, 22000, 24000)))
expected <- data.frame(id = drawn$id[responded])
estimates <- NULL
for (name in names(ways)) {
  adjust <- ways[[name]]
  design <- svrepdesign(
    data = drawn[responded, ], weights = adjust(drawn$weight)[responded], type = "JKn", mse = TRUE,
    repweights = apply(weights(frame, "analysis"), 2, adjust)[responded, ], scale = 1, rscales = frame$rscales
  )
  raked <- rake(design, list(~sex, ~region), margins, control = list(maxit = 200, epsilon = 1e-10))
  expected[[name]] <- weights(design, "sampling")
  expected[[paste0(name, "_raked")]] <- weights(raked, "sampling")
  mean <- svymean(~hours, raked)
  estimates <- rbind(estimates, data.frame(way = name, estimate = coef(mean), se = SE(mean)))
}
write.csv(expected, "expected_nonresponse.csv", row.names = FALSE)
write.csv(estimates, "expected_nonresponse_estimates.csv", row.names = FALSE)
