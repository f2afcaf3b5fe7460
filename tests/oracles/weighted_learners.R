# Makes expected_weighted_propensities.csv: R's learners on weighted rows with nominal and missing covariates.
suppressPackageStartupMessages({library(partykit); library(gbm); library(mboost)})

numbers <- c("age", "income", "household_size")
factors <- c("race", "education", "internet", "region")
probability <- read.csv("mixed_probability.csv", na.strings = "")
opt_in <- read.csv("mixed_nonprobability.csv", na.strings = "")
rows <- rbind(probability[c("id", numbers, factors)], opt_in[c("id", numbers, factors)])
rows$z <- rep(0:1, c(nrow(probability), nrow(opt_in)))
rows$member <- factor(rows$z)
weight <- c(probability$base_weight / mean(probability$base_weight), rep(1, nrow(opt_in)))
copies <- ceiling(2 * weight)  # partykit takes whole numbers
for (name in factors) rows[[name]] <- factor(ifelse(is.na(rows[[name]]), "missing", rows[[name]]))

standard <- function(x) {
  seen <- !is.na(x)
  centred <- ifelse(seen, x - weighted.mean(x[seen], weight[seen]), 0)
  centred / sqrt(weighted.mean(centred[seen]^2, weight[seen]))
}
rows$income_seen <- as.numeric(!is.na(rows$income))
rows$income_filled <- standard(rows$income)
complete <- paste(c("age", "household_size", factors), collapse = " + ")
with_gaps <- as.formula(paste("~ income +", complete))
found <- data.frame(id = rows$id, weight = weight)

found$logit <- fitted(glm(paste("z ~ income_filled + income_seen +", complete), quasibinomial, rows, weight))

found$ctree <- predict(ctree(as.formula(paste("member ~", complete)), rows, weights = copies), rows, type = "prob")[, 2]
set.seed(1)
found$ctree_gaps <- predict(ctree(update(with_gaps, member ~ .), rows, weights = copies), rows, type = "prob")[, 2]

# cforest takes weights as chances of being drawn, so the rows are copied instead. They are shuffled, since
# glmtree's test also cuts within ties, where rows stacked by sample would look like a change in the model.
copied <- rows[sample(rep(seq_len(nrow(rows)), copies)), ]
control <- ctree_control(mincriterion = 0.95, saveinfo = FALSE)
forest <- cforest(update(with_gaps, member ~ .), copied, ntree = 100, control = control)
found$cforest <- predict(forest, rows, type = "prob")[, 2]

tree <- glmtree(as.formula(paste("member ~", complete, "|", complete)), copied, family = binomial, maxdepth = 2)
found$mob <- predict(tree, rows, type = "response")

found$gbm <- plogis(gbm.fit(
  rows[c(numbers, factors)], rows$z, w = weight, distribution = "bernoulli", n.trees = 250,
  interaction.depth = 3, shrinkage = 0.05, n.minobsinnode = 10, bag.fraction = 1, verbose = FALSE
)$fit)

linear <- function(columns) {
  columns <- columns[, colSums(columns^2) > 0, drop = FALSE]
  if (ncol(columns) > 4) bols(columns, intercept = FALSE, df = 4) else bols(columns, intercept = FALSE)
}
curve <- function(x) {
  seen <- as.numeric(!is.na(x))
  x[is.na(x)] <- mean(x, na.rm = TRUE)
  bbs(x, by = seen, center = TRUE, df = 1, knots = 20)
}
mains <- c(
  lapply(rows[numbers], function(x) cbind(standard(x), is.na(x))),
  lapply(rows[factors], function(x) model.matrix(~ x - 1))
)
products <- combn(mains, 2, function(pair) linear(do.call(cbind, lapply(
  seq_len(ncol(pair[[1]])), function(column) pair[[1]][, column] * pair[[2]]
))), simplify = FALSE)
learners <- c(list(linear(matrix(1, nrow(rows)))), lapply(mains, linear), lapply(rows[numbers], curve), products)
names(learners) <- seq_along(learners)
boosted <- mboost_fit(learners, rows$member, weight, family = Binomial(), control = boost_control(mstop = 250))
found$mboost <- plogis(2 * as.numeric(boosted$fitted()))

found[-1] <- signif(found[-1], 9)
write.csv(found, "expected_weighted_propensities.csv", row.names = FALSE, quote = FALSE)
