# Forecast with nnetar. Each input line is a series; each output line is its forecast.
# Arguments: season, horizon and, to fix the network, its lags and hidden units.
suppressMessages(library(forecast))
given <- as.integer(commandArgs(TRUE))
set.seed(0)
for (line in readLines("stdin")) {
  y <- ts(scan(text = line, quiet = TRUE), frequency = given[1])
  fit <- if (length(given) > 2) nnetar(y, p = given[3], size = given[4]) else nnetar(y)
  cat(forecast(fit, h = given[2])$mean, "\n")
}
