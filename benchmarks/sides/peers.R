# The peers in R: Rscript peers.R JOB WARM_UP INPUTS SECONDS. The protocol is that of timer.py.
# The learners return the fitted probabilities of being in the opt-in sample, and use every core if they can.

MOST_RUNS <- 7
cores <- parallel::detectCores()
main_effects <- member ~ X1 + X2 + X3 + X4 + X5 + X6 + X7
covariates <- all.vars(main_effects)[-1]

# Like us, it grows one model for each depth, and reads the shorter ones off it.
gbm <- function(rows) {
  fit <- function(splits) {
    model <- gbm::gbm.fit(
      rows[covariates], as.integer(rows$member) - 1, distribution = "bernoulli",
      n.trees = 2000, interaction.depth = splits, shrinkage = 0.05,
      n.minobsinnode = 10, bag.fraction = 1, keep.data = FALSE, verbose = FALSE
    )
    plogis(cbind(predict(model, rows[covariates], n.trees = c(100, 250, 500, 1000)), model$fit))
  }
  unlist(rev(parallel::mclapply(5:1, fit, mc.cores = cores, mc.preschedule = FALSE)))
}

glmtree <- function(rows) {
  terms <- paste(covariates, collapse = " + ")
  formula <- as.formula(paste("member ~", terms, "|", terms))
  tree <- partykit::glmtree(formula, rows, family = binomial, maxdepth = 3, alpha = 0.05, cores = cores)
  predict(tree, rows, type = "response")
}

cforest <- function(rows) {
  control <- partykit::ctree_control(mincriterion = 0.95, saveinfo = FALSE)
  forest <- partykit::cforest(main_effects, rows, ntree = 100, control = control, cores = cores)
  predict(forest, type = "prob")[, 2]
}

gamboost <- function(rows) {
  fit <- mboost::gamboost(
    main_effects, rows, baselearner = "bbs", dfbase = 4, family = mboost::Binomial(type = "glm"),
    control = mboost::boost_control(mstop = 500, nu = 0.1)
  )
  plogis(fitted(fit))
}

svyby <- function(design) {
  questions <- reformulate(grep("^y", colnames(design), value = TRUE))
  unlist(lapply(paste0("x", 0:4), function(name) {
    found <- survey::svyby(questions, reformulate(name), design, survey::svymean)
    rbind(coef(found), unlist(survey::SE(found)))
  }))
}

svyglm <- function(design) {
  fit <- survey::svyglm(y0 ~ x0 + x1 + x2 + x3 + x4 + x5 + x10 + x8 + x9, design, family = quasibinomial)
  rbind(coef(fit), survey::SE(fit))
}

glmer <- function(files) {
  terms <- sprintf("(1 | %s)", c("area", paste0("x", 0:5)))
  lme4::glmer(reformulate(terms, "y0 == 'yes'"), files$rows, binomial, nAGQ = 0)
}

poststratified <- function(fit, files) {
  tapply(predict(fit, files$reference, type = "response"), files$reference$area, mean)
}

read_design <- function(folder) {
  rows <- read.csv(file.path(folder, "weighted.csv"))
  survey::svrepdesign(
    data = rows, weights = ~w, repweights = "^w[0-9]+$", type = "other", mse = TRUE,
    scale = 1 / length(grep("^w[0-9]+$", names(rows))), rscales = 1
  )
}

read_with_reference <- function(folder) {
  lapply(c(rows = "probability.csv", reference = "reference.csv"), function(name) read.csv(file.path(folder, name)))
}

read_rows <- function(folder) {
  read <- function(name, member) cbind(read.csv(file.path(folder, name))[covariates], member = member)
  transform(rbind(read("probability.csv", 0), read("nonprobability.csv", 1)), member = factor(member))
}

arguments <- commandArgs(trailingOnly = TRUE)
job <- get(arguments[1])
package <- c(
  gbm = "gbm", glmtree = "partykit", cforest = "partykit", gamboost = "mboost", svyby = "survey", svyglm = "survey",
  glmer = "lme4"
)[[arguments[1]]]
read_inputs <- switch(package, survey = read_design, lme4 = read_with_reference, read_rows)
suppressPackageStartupMessages(library(package, character.only = TRUE))
RNGkind("L'Ecuyer-CMRG")
set.seed(1)

invisible(job(read_inputs(arguments[2])))
rows <- read_inputs(arguments[3])
wall <- cpu <- numeric()
while (!length(wall) || (length(wall) < MOST_RUNS && sum(wall) < as.numeric(arguments[4]))) {
  spent <- system.time(answer <- job(rows))
  wall <- c(wall, spent[["elapsed"]])
  cpu <- c(cpu, sum(spent[names(spent) != "elapsed"]))
}
if (package == "lme4") answer <- poststratified(answer, rows)
writeBin(as.double(answer), "answer.bin")
cat(file = "timing.json", sprintf(
  '{"seconds": %f, "cpu_seconds": %f, "runs": %d, "version": "%s"}',
  min(wall), cpu[which.min(wall)], length(wall), format(packageVersion(package))
))
