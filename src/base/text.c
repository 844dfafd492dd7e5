#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

char *clb_extend(clb_text *text, size_t size) {
  if (!text->failed && text->size + size >= text->capacity) {
    text->capacity = 2 * (text->size + size) + 1024;
    char *larger = clb_allocate(text->capacity, 1);
    text->failed = larger == NULL;
    if (larger != NULL && text->bytes != NULL) memcpy(larger, text->bytes, text->size);
    clb_free(text->bytes);
    text->bytes = larger;
  }
  if (text->failed || text->bytes == NULL) return NULL;
  text->size += size;
  return text->bytes + text->size - size;
}

void clb_append(clb_text *text, const char *format, ...) {
  if (clb_extend(text, 0) == NULL) return;
  const size_t spare = text->capacity - text->size;
  va_list arguments, again;
  va_start(arguments, format);
  va_copy(again, arguments);
  const int size = vsnprintf(text->bytes + text->size, spare, format, arguments);
  text->failed = size < 0;
  char *start = clb_extend(text, (size_t)size);
  if (start != NULL && (size_t)size >= spare)
    (void)vsnprintf(start, (size_t)size + 1, format, again);
  va_end(again);
  va_end(arguments);
}
