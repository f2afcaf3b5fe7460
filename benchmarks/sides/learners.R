# R's propensity learners: Rscript learners.R JOB WARM_UP INPUTS SECONDS. The protocol is that of timer.py.
# Each job returns the fitted probabilities of being in the opt-in sample, and uses every core if it can.

MOST_RUNS <- 7
cores <- parallel::detectCores()
main_effects <- member ~ X1 + X2 + X3 + X4 + X5 + X6 + X7
covariates <- all.vars(main_effects)[-1]

gbm <- function(rows) {
  grid <- expand.grid(trees = c(100, 250, 500, 1000, 2000), splits = 1:5)
  fit <- function(index) {
    plogis(gbm::gbm.fit(
      rows[covariates], as.integer(rows$member) - 1, distribution = "bernoulli",
      n.trees = grid$trees[index], interaction.depth = grid$splits[index], shrinkage = 0.05,
      n.minobsinnode = 10, bag.fraction = 1, keep.data = FALSE, verbose = FALSE
    )$fit)
  }
  unlist(parallel::mclapply(seq_len(nrow(grid)), fit, mc.cores = cores))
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

read_rows <- function(folder) {
  read <- function(name, member) cbind(read.csv(file.path(folder, name))[covariates], member = member)
  transform(rbind(read("probability.csv", 0), read("nonprobability.csv", 1)), member = factor(member))
}

arguments <- commandArgs(trailingOnly = TRUE)
job <- get(arguments[1])
package <- c(gbm = "gbm", glmtree = "partykit", cforest = "partykit", gamboost = "mboost")[[arguments[1]]]
suppressPackageStartupMessages(library(package, character.only = TRUE))
RNGkind("L'Ecuyer-CMRG")
set.seed(1)

invisible(job(read_rows(arguments[2])))
rows <- read_rows(arguments[3])
wall <- cpu <- numeric()
while (!length(wall) || (length(wall) < MOST_RUNS && sum(wall) < as.numeric(arguments[4]))) {
  spent <- system.time(answer <- job(rows))
  wall <- c(wall, spent[["elapsed"]])
  cpu <- c(cpu, sum(spent[names(spent) != "elapsed"]))
}
writeBin(as.double(answer), "answer.bin")
cat(file = "timing.json", sprintf(
  '{"seconds": %f, "cpu_seconds": %f, "runs": %d, "version": "%s"}',
  min(wall), cpu[which.min(wall)], length(wall), format(packageVersion(package))
))
