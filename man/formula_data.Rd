\name{formula_data}
\alias{formula_data}
\title{How a formula reads its data}
\description{
A formula gives the columns of \code{\link[stats]{model.matrix}}, with the exceptions on this page.
Unused levels are dropped. Text is read as a factor, and dates and times as days or seconds since 1970.
}
\section{Text from files}{
These rules hold for the formula, \code{weights}, \code{offset}, \code{subset} and new data. Every
message names the column and the first such cell. The warnings' classes are in brackets.
\itemize{
\item A blank cell is missing, with a warning if over a fifth of the rows are blank
  (\code{clbayes_blank_cells}).
\item Outer, doubled or no-break spaces, or another Unicode form, make no new label.
\item Numbers among which are \code{n/a}, \code{-}, \code{?}, \code{#DIV/0!} or the like are numbers with
  missing values, with a warning (\code{clbayes_numbers_as_text}).
\item Numbers among which are \code{45.5\%}, \code{1,5} or a word are an error where numbers are needed,
  and otherwise labels, with that warning.
\item Digits that are kept as text are labels, with a warning if there are over ten and they are not
  codes such as \code{02134}. So are dates, with a warning unless they are at most ten, written
  \code{2024-01-31}.
\item \code{n/a} among labels is a level, with a warning (\code{clbayes_missing_as_level}). \code{NA}
  among two-letter codes, and \code{-} beside \code{+}, are plain levels.
\item Labels that differ by case, width or a last full stop are separate levels, with a warning
  (\code{clbayes_similar_levels}).
\item Bytes that are not valid text are labels, with a warning (\code{clbayes_invalid_text}). Give the
  reader the file's encoding.
}
A cell that the formula names, as in \code{I(x == "")}, is left as it is. So is a column that goes to a
function that may want it whole, such as \code{nchar()} or one of your own.
}
\section{Levels in new data}{
A level is found by its label. Failing that, it is found if exactly one fitted level differs from it
only by spaces, Unicode form or the spelling of a number (\code{7}, \code{007}, \code{7.0}). A group
that is a time or a duration is found by its value, in any zone or unit. A new group that differs from
a fitted one only by case gives a warning. Where \code{NA} is a level, as after \code{addNA()}, it is
one in new data too.
}
\section{Departures from glm()}{
\itemize{
\item In \code{y ~ . - id}, \code{id} is not read: its missing values drop no rows, and new data may lack
  it.
\item A constant column is dropped with a warning (\code{clbayes_constant_columns}), unless it stands in
  for a missing intercept.
\item A predictor named like a parameter, such as \code{sigma}, is an error. So are \code{y ~ x | z}, a
  \code{Surv()} response, and any \code{na.action} but \code{na.omit}, \code{na.exclude} and
  \code{na.fail}.
\item In \code{I(x - mean(x))} and \code{scale(poly(x, 2))}, new rows use the fitted data's constants.
\item \code{rank(x)}, \code{cut(x, 3)} and a function of your own that takes \code{mean(x)} are fitted, but
  refused for new rows.
\item \code{integer64} and \code{haven_labelled} columns give their numbers. SPSS's declared missing
  values are missing, in \code{subset} too, and \code{haven::as_factor()} sees the labels.
\item When a factor loses a level, sum, Helmert and polynomial contrasts are made again for the rest.
  Others keep their rows, or are refused if those are collinear.
\item \code{(f || g)} gives each column of a factor a variance and no correlations, unlike lme4.
}
}
\section{Memory}{
Numeric columns are read in place, and factors of many levels are kept sparse. If \code{subset} or
missing values drop rows, the columns in use are copied once for the length of the call, so drop such
rows beforehand where memory is short.

A fit shares its numbers and factors with the data. If one is later changed in place, as data.table and
collapse can do, a method that needs it stops and names the column.
}
\seealso{\code{\link{fit_glm}}}
