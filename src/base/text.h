/* Bytes that grow, followed by a zero. Start it as {0}, add to it, test `failed` once before
 * reading `bytes`, and give those to clb_free() on every path. */
#ifndef CLB_BASE_TEXT_H
#define CLB_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  char *bytes;
  size_t size, capacity;
  bool failed;
} clb_text;

/* Adds `size` zeros and gives the first, or NULL once the text has failed. */
char *clb_extend(clb_text *text, size_t size);
void clb_append(clb_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
