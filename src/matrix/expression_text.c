#include <stdarg.h>
#include <stdio.h>

#include "matrix/expression_backends.h"

#define QUOTE_OPERATION(name, symbol, value) #name,
static const char *const operation_names[] = {CLB_OPERATIONS(QUOTE_OPERATION)};

typedef struct {
  char *text;
  size_t used;
} writer;

/* CLB_EXPRESSION_TEXT has room for the longest expression. */
__attribute__((format(printf, 2, 3))) static void append(writer *to, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int added =
      vsnprintf(to->text + to->used, CLB_EXPRESSION_TEXT - to->used, format, arguments);
  va_end(arguments);
  if (added > 0 && to->used + (size_t)added < CLB_EXPRESSION_TEXT) to->used += (size_t)added;
}

static void write_load(writer *to, const clb_expression *expression, clb_step step) {
  const unsigned input = (unsigned)step.operands[0];
  append(to, "x.values[%u] = in->matrices[%u]", input, input);
  if (step.operation == CLB_LEAF_MATRIX) {
    append(to, "[k];\n");
  } else if (step.operation == CLB_LEAF_ACROSS) {
    append(to, "[j];\n");
  } else if (clb_matrix_count(expression->inputs[input]) == expression->rows) {
    append(to, "[i];\n");
  } else {
    append(to, "[k %% (INDEX)in->constants.counts[%u]];\n", input);
  }
}

static void write_step(writer *to, unsigned position, clb_step step) {
  const unsigned first = (unsigned)step.operands[0];
  if (step.operation == CLB_LEAF_SCALAR) {
    append(to, "const real v%u = in->constants.scalars[%u];\n", position, first);
  } else if (step.operation > CLB_LEAF_SCALAR) {
    append(to, "const real v%u = x.values[%u];\n", position, first);
  } else {
    append(to, "const real v%u = op_%s(v%u, v%u, v%u);\n", position,
           operation_names[step.operation], first, (unsigned)step.operands[1],
           (unsigned)step.operands[2]);
  }
}

void clb_expression_text(const clb_expression *expression, char text[CLB_EXPRESSION_TEXT]) {
  text[0] = '\0';
  writer to = {text, 0};
  append(&to,
         "CLB_SHARED operands load(const inputs *in, INDEX k, INDEX i, INDEX j) {\n"
         "operands x = {{0}};\n");
  for (size_t s = 0; s < expression->step_count; s++) {
    const clb_step step = expression->steps[s];
    if (step.operation > CLB_LEAF_SCALAR) write_load(&to, expression, step);
  }
  append(&to, "return x;\n}\nCLB_SHARED real compute(const inputs *in, operands x) {\n");
  for (unsigned s = 0; s < expression->step_count; s++) write_step(&to, s, expression->steps[s]);
  append(&to, "return v%u;\n}\n", (unsigned)expression->step_count - 1);
}
