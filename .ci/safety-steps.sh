# The steps of .ci/run that look for faults of memory and for races.

# Loaded as a driver: Oclgrind's own command works by preloading, which dlopen() bypasses.
step_oclgrind() {
  gcc -shared -fPIC .ci/oclgrind-loader.c -o "$scratch/loader.so" -l:libOpenCL.so.1 -ldl
  export CLBAYES_OPENCL_LIBRARY=$scratch/loader.so
  # Optimising or inlining gives LLVM instructions that Oclgrind lacks.
  export OCLGRIND_BUILD_OPTIONS="-cl-opt-disable -Dalways_inline=noinline"
  OCL_ICD_VENDORS=$(dpkg -L oclgrind | grep 'rt-icd\.so$')
  export OCL_ICD_VENDORS CLBAYES_TEST_DEVICE=Oclgrind CLBAYES_CACHE_DIR=none
  export OCLGRIND_CHECK_API=1 OCLGRIND_DATA_RACES=1 OCLGRIND_UNINITIALIZED=1
  # On a small device, small data fills several work-groups, and fewer work-items idle.
  OCLGRIND_MAX_WGSIZE=64 OCLGRIND_LOCAL_MEM_SIZE=16384 OCLGRIND_LOG=$scratch/jobs.findings \
    Rscript .ci/oclgrind.R '^(?!sparse tiles$)'
  # Only devices with 32 KB of local memory get this layout.
  OCLGRIND_LOG=$scratch/tiles.findings Rscript .ci/oclgrind.R '^sparse tiles$'
  OCLGRIND_LOG=$scratch/tests.findings Rscript tools/run-tests.R '^kernels$'
  # Its findings do not change the exit status.
  if grep -q . "$scratch"/*.findings; then
    head -n 100 "$scratch"/*.findings
    return 1
  fi
}

step_gctorture() {
  copy_built_package "$scratch/torture"
  cp .ci/tortured-call.R "$scratch/torture/R"
  Rscript .ci/gctorture.R "$scratch/torture"
}

step_sanitizers() {
  local flags="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
  printf 'CC = ccache gcc\nCFLAGS = -O1 -g1 -fno-omit-frame-pointer %s\nLDFLAGS += %s\n' \
    "$flags" "$flags" >"$scratch/sanitized.mk"
  # Only the compiled code is replaced: the R code stays byte-compiled.
  mkdir "$scratch/library"
  cp -R "$library/clbayes" "$scratch/library"
  copy_package "$scratch/sanitized"
  R_MAKEVARS_USER=$scratch/sanitized.mk install_copy "$scratch/sanitized" "$scratch/library" \
    --libs-only --no-test-load
  grep -q __asan_report "$scratch/library/clbayes/libs/clbayes.so"
  # R never frees its own memory; the tests count the package's. R and the driver's compiler
  # allocate so often that long stacks and a large quarantine would take most of the time.
  export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=3
  ASAN_OPTIONS+=:quarantine_size_mb=32
  # These spend their time in R, or repeat the C code's paths that other files take.
  local others='^(?!(calibration|compare|gp-fit|interop.*|smoke|workers)$)'
  # The driver is written in C++, whose runtime must be there when the sanitizer starts.
  LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    UBSAN_OPTIONS=print_stacktrace=1 R_LIBS=$scratch/library:$R_LIBS \
    Rscript tools/run-tests.R "${CLBAYES_SANITIZED_TESTS:-$others}"
}
