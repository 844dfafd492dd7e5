\name{device_processes}
\alias{device_processes}
\title{Devices with forks, interrupts and unloading}
\description{
The package needs no OpenCL to install or load, and starts no driver until a call needs one. From then
on the driver shares R's process.
}
\details{
\describe{
\item{Forks}{In a fork, as of \code{parallel::mclapply()}, \code{cpu()} always works. OpenCL works if the
  parent has started no driver, which even \code{\link{opencl_devices}} does. Otherwise it is an error,
  since the driver would hang, and \code{"auto"} takes the CPU. Socket clusters have no such limit.}
\item{Ctrl-C}{R gets control back at once, except during a kernel's build or one call of BLAS or LAPACK.
  Work that is already queued still runs, and the next call on that device waits for it.}
\item{Signal handlers}{Drivers replace R's when they start or compile, and the package puts them back.
  From the first \code{\link{cl_kernel}} on, the driver has its handler of SIGFPE again, with which PoCL
  survives an integer division by zero.}
\item{A lost device}{After a reset, as by a display's watchdog, the call fails and that device's matrices
  are gone. The next call opens it anew; some drivers need R restarted.}
\item{Unloading}{Threads stop and caches are freed. The compiled code stays, because surviving matrices
  need it, so restart R after installing a new version.}
}
}
\seealso{\link{devices}}
