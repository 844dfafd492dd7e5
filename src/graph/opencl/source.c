/* Writes load() and compute() of graph/expression.cl, and chooses the program's other parts. */
#include <stdio.h>

#include "graph/opencl/program.h"
#include "opencl/runtime.h"

#define QUOTE_OPERATION(name, symbol, accuracy, value) #name,
static const char *const operation_names[] = {CLB_R_OPERATIONS(QUOTE_OPERATION)};

/* Fewer with many inputs or steps, which take registers. Where no memory's delay has to be hidden,
 * more would only make the build slower. */
size_t clb_stage_unroll(const clb_stage *stage) {
  enum { MANY_STEPS = 32 };
  if (clb_device_describe(stage->where.device)->is_cpu || stage->step_count > MANY_STEPS) return 2;
  const size_t doubles = stage->input_count == 1 ? 8 : stage->input_count <= 4 ? 4 : 2;
  return stage->where.single ? 2 * doubles : doubles;
}

static void write_load(clb_text *to, const clb_stage *stage, clb_step step) {
  const unsigned input = step.operands[0];
  clb_append(to, "x.values[%u] = in->matrices[%u]", input, input);
  if (step.operation == CLB_OP_INPUT) {
    clb_append(to, "[k];\n");
  } else if (step.operation == CLB_OP_ACROSS) {
    clb_append(to, "[j];\n");
  } else if (clb_matrix_count(stage->inputs[input]) == stage->shape.rows) {
    clb_append(to, "[i];\n");
  } else {
    clb_append(to, "[k %% (INDEX)in->constants.counts[%u]];\n", input);
  }
}

static void write_step(clb_text *to, unsigned position, clb_step step) {
  const uint8_t *operands = step.operands;
  if (step.operation == CLB_OP_SCALAR) {
    clb_append(to, "const real v%u = in->constants.scalars[%u];\n", position, operands[0]);
  } else if (step.operation > CLB_OP_SCALAR) {
    clb_append(to, "const real v%u = x.values[%u];\n", position, operands[0]);
  } else {
    clb_append(to, "const real v%u = op_%s(v%u, v%u, v%u);\n", position,
               operation_names[step.operation], operands[0], operands[1], operands[2]);
  }
}

static void write_text(clb_text *to, const clb_stage *stage) {
  clb_append(to,
             "CLB_INLINE operands load(const inputs *in, INDEX k, INDEX i, INDEX j) {\n"
             "operands x = {{0}};\n");
  for (size_t s = 0; s < stage->step_count; s++) {
    if (stage->steps[s].operation > CLB_OP_SCALAR) write_load(to, stage, stage->steps[s]);
  }
  clb_append(to, "return x;\n}\nCLB_INLINE real compute(const inputs *in, operands x) {\n");
  for (unsigned s = 0; s < stage->step_count; s++) write_step(to, s, stage->steps[s]);
  clb_append(to, "return v%u;\n}\n", (unsigned)stage->step_count - 1);
}

void clb_write_source(const clb_stage *stage, clb_stage_source *out) {
  static const char *const margins[] = {"WHOLE", "BY_ROW", "BY_COLUMN"};
  *out = (clb_stage_source){.files = {"math/real.h", "math/na.h"}};
  const char **file = out->files + 2;
  if (stage->step_count > stage->input_count + stage->scalar_count) {
    *file++ = "math/special.h";
    *file++ = "graph/r_operations.h";
  }
  *file++ = "graph/double_float.h";
  *file++ = "graph/accumulator.h";
  *file++ = "graph/expression.cl";
  *file = stage->reduces ? "graph/reduce.cl" : "graph/map.cl";
  const unsigned slots = (unsigned)clb_input_slots(stage);
  (void)snprintf(
      out->options, sizeof out->options,
      "-DINDEX=%s -DUNROLL=%u -DINPUT_SLOTS=%u -DFOR_INPUTS=FOR_%u -DSCALAR_SLOTS=%u -D%s "
      "-DKIND=%d %s",
      stage->long_indexes ? "ulong" : "uint", (unsigned)clb_stage_unroll(stage), slots, slots,
      (unsigned)clb_scalar_slots(stage), margins[stage->reduction.margin],
      (int)stage->reduction.kind, clb_real_options(stage->where));
  write_text(&out->text, stage);
}
