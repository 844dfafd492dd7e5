# The step of .ci/run that tests the package beside current versions of R and of other packages.

step_current() {
  local packages prefix
  read -ra packages <<<"$(Rscript tools/dependencies.R conda current)"
  prefix=$(conda_environment r-current r-base=4.5 c-compiler fortran-compiler make "${packages[@]}")
  # What was built for the distribution's R must not be found.
  unset R_LIBS_USER R_LIBS_SITE R_MAKEVARS_USER
  export PATH=$prefix/bin:$PATH R_LIBS=$prefix/lib/R/library
  Rscript tools/dependencies.R install current

  printf 'CC = ccache %s\nCFLAGS += -g0 %s\n' "$(R CMD config CC)" "$warnings" >"$scratch/current.mk"
  copy_package "$scratch/current"
  R_MAKEVARS_USER=$scratch/current.mk install_copy "$scratch/current" "$scratch/current-library"
  # Some tests build a mock driver, and only the system's compiler finds the system's OpenCL.
  export R_MAKEVARS_USER=$scratch/system.mk
  echo 'CC = /usr/bin/gcc -B/usr/bin' >"$R_MAKEVARS_USER"
  R_LIBS=$scratch/current-library CLBAYES_OTHER_PACKAGES=true Rscript tools/run-tests.R
}
