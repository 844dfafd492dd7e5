# The steps of .ci/run that show that the package can be released.

# The tarball is built once, by the first step that needs it.
build_tarball() {
  (
    flock 9
    [ -d "$scratch/tarball" ] && exit
    copy_checkout "$scratch/building/clbayes"
    (cd "$scratch/building" && R CMD build clbayes) && mv "$scratch/building" "$scratch/tarball"
  ) 9>"$scratch/tarball.lock"
  tarball=$(echo "$scratch"/tarball/clbayes_*.tar.gz)
}

# copy_checkout FOLDER: all files that git does not ignore.
copy_checkout() {
  mkdir -p "$1"
  git ls-files -z --cached --others --exclude-standard |
    tar -c --null --ignore-failed-read -T - | tar -x -C "$1"
}

# check_as_cran NAME [OPTION...]
check_as_cran() {
  local folder=$scratch/check-$1
  mkdir "$folder"
  R CMD check --as-cran "${@:2}" -o "$folder" "$tarball" >"$folder.out" 2>&1 || true
  Rscript .ci/judge-check.R "$folder/clbayes.Rcheck" || { cat "$folder.out"; return 1; }
}

# About suggested packages that are not installed, the check would ask CRAN's web site whether they
# are orphaned, and Bioconductor whether it has them.
stay_offline() {
  mkdir -p "$scratch/cran/web/packages"
  Rscript -e 'saveRDS(data.frame(Package = "", Maintainer = "")[0, ], commandArgs(TRUE))' \
    "$scratch/cran/web/packages/packages.rds"
  _R_CHECK_XREFS_REPOSITORIES_=$(Rscript -e 'cat(getOption("repos")[[1]])')
  export _R_CHECK_XREFS_REPOSITORIES_ R_CRAN_WEB=file://$scratch/cran
}

step_check() {
  unset NOT_CRAN POCL_CACHE_DIR OPENBLAS_NUM_THREADS
  export R_CHECK_ENVIRON=$PWD/.ci/check.env
  stay_offline
  build_tarball
  echo "With OpenCL"
  check_as_cran with
  echo "Without OpenCL"
  # The installation, the manual and the code's analysis do not depend on it.
  local first=$scratch/check-with/clbayes.Rcheck
  CLBAYES_REQUIRE_OPENCL=false CLBAYES_OPENCL_LIBRARY=$scratch/absent.so \
    _R_CHECK_USE_CODETOOLS_=false check_as_cran without --no-manual --no-codoc \
    --library="$first" --install="check:$first/00install.out"
}

# fit_from LIBRARY OPENCL: fits a model outside the checkout, with the package in that library.
fit_from() {
  local script=$PWD/.ci/installed-fit.R
  (cd "$scratch" && Rscript "$script" "$@")
}

# install_with NAME SETTING...: installs the tarball into a library of that name.
install_with() {
  printf '%s\n' "${@:2}" "SHLIB_OPENMP_CFLAGS =" >"$scratch/$1.mk"
  (cd "$scratch" &&
    R_MAKEVARS_USER=$scratch/$1.mk install_copy "$tarball" "$1" --no-docs --no-byte-compile)
}

# without_headers NAME HEADER...: prints a flag under which including one of them is an error.
without_headers() {
  mkdir "$scratch/$1"
  for header in "${@:2}"; do echo '#error "absent"' >"$scratch/$1/$header"; done
  echo "-I$scratch/$1"
}

step_installs() {
  build_tarball
  echo "From the tarball, with clang and without OpenMP"
  install_with clang "CC = clang" "CFLAGS = -O1 $warnings $(without_headers no-openmp omp.h)"
  fit_from clang TRUE

  echo "From the tarball, without threads and without dlopen()"
  install_with bare "CFLAGS = -O0 $warnings $(without_headers no-system omp.h pthread.h dlfcn.h)"
  fit_from bare FALSE

  echo "From a git URL"
  copy_checkout "$scratch/repository"
  git -C "$scratch/repository" init -q
  git -C "$scratch/repository" add .
  git -C "$scratch/repository" -c user.name=CI -c user.email=ci@localhost commit -qm "A copy"
  mkdir "$scratch/git"
  (cd "$scratch" && Rscript -e '
    remotes::install_git(paste0("file://", normalizePath("repository")), lib = "git",
      dependencies = FALSE, force = TRUE, quiet = TRUE, INSTALL_opts = "--no-byte-compile")')
  fit_from git TRUE
}

# R's headers for Linux stand in for those for Windows, so nothing is linked.
step_mingw() {
  local flags
  mkdir -p "$scratch/windows/src"
  (cd "$scratch/windows" && CC=x86_64-w64-mingw32-gcc "$OLDPWD/configure.win")
  grep -q CLB_HAVE_X86_VECTORS "$scratch/windows/src/features.win"
  flags="$(sed -n 's/^PKG_C\(PP\)\?FLAGS +\?= //p' src/Makevars.win \
    "$scratch/windows/src/features.win" | xargs)"
  flags+=" $(R CMD config --cppflags)"
  cd src
  find . -name '*.c' | while read -r file; do
    # shellcheck disable=SC2086
    x86_64-w64-mingw32-gcc $flags $warnings -c "$file" -o "$scratch/mingw.o"
  done
}

step_manual() {
  copy_built_package "$scratch/manual"
  Rscript .ci/document.R "$scratch/manual" >"$scratch/roxygen.log" 2>&1 ||
    { cat "$scratch/roxygen.log"; return 1; }
  if ! diff -u NAMESPACE "$scratch/manual/NAMESPACE" || ! diff -ru man "$scratch/manual/man"; then
    echo "NAMESPACE or man is out of date: run roxygen2::roxygenise()." >&2
    return 1
  fi
  Rscript .ci/help-pages.R
}
