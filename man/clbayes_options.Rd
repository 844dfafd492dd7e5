\name{clbayes_options}
\alias{clbayes_options}
\title{Options and environment variables}
\description{
An argument of a call comes before an option, and an option before a variable.
}
\section{Options}{
\describe{
\item{\code{clbayes.device}}{The default \link[=devices]{device}, unless \code{set_device()} gave one.}
\item{\code{clbayes.threads}}{The host's threads. By default, the cores that the process's affinity and
  its container's quota allow, or one in a forked process.}
\item{\code{clbayes.memory_budget}}{The bytes that the package may hold on each device: see
  \code{\link{device_memory}}.}
\item{\code{clbayes.matrix_limit}}{The bytes that one large result may take on the host: see
  \link{size_limits}.}
\item{\code{clbayes.future}}{\code{FALSE} keeps fits in this process under any plan: see \link{workers}.}
}
}
\section{Environment variables}{
\describe{
\item{\code{CLBAYES_DEVICE}}{The default device, as a string. Without it, \code{"auto"}.}
\item{\code{CLBAYES_CACHE_DIR}}{The folder of built kernels and of the timings of \code{"auto"}, or
  \code{none} to keep them in memory. Processes can share one, and a damaged or unwritable one only
  costs a build. By default, \code{tools::R_user_dir("clbayes", "cache")}.}
\item{\code{CLBAYES_OPENCL_LIBRARY}}{The path of the OpenCL loader, in place of the system's.}
\item{\code{CLBAYES_PTX}}{\code{0} gives products of matrices the portable kernels, in place of those
  with NVIDIA's own instructions. Another number stands for the card's compute capability.}
\item{\code{OMP_THREAD_LIMIT}}{Caps the host's threads, whatever asked for them.}
}
The cache's folder and the loader's path are read once, when the drivers start. Under
\command{R CMD check}, the package and PoCL take two threads, and all caches go into \code{tempdir()}.
}
\seealso{\link{sampling_options} for the arguments of every fit.}
